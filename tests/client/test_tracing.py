"""OpenTelemetry spans, with the real SDK, and the link to a LangSmith trace."""

import uuid
from unittest import mock

import langsmith
import pytest
from opentelemetry import baggage, context, trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes

from langgraph_client import errors
from langgraph_client.testing import FakeServer, Script
from tests.support.programs import python
from tests.support.proxy import Proxy
from tests.support.reading import hi

CONVENTIONS = {value for name, value in vars(gen_ai_attributes).items() if name.startswith("GEN_AI_")}
SLOW = hi(tokens=2000, delay=0.05)


@pytest.fixture
def spans(monkeypatch):
    """Gives the runs' spans that have ended. The global provider can be set only once, so it is stood in for."""
    provider, exporter = TracerProvider(shutdown_on_exit=False), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)
    return lambda: [s for s in exporter.get_finished_spans() if s.instrumentation_scope.name == "langgraph_client"]


def outcomes(spans):
    return [
        (span.attributes["langgraph.run.status"], span.attributes.get("error.type"), span.status.is_ok)
        for span in spans()
    ]


async def test_a_run_is_one_span_and_every_request_names_the_trace(connect, real_url, transport, spans):
    with Proxy(real_url) as proxy, trace.get_tracer("app").start_as_current_span("request") as outer:
        proxy.plan("cut", at=b'"w2 "')
        async with connect(proxy.url).threads.stream(assistant_id="chat", transport=transport) as thread:
            run = await thread.run.start(input=hi("a secret", delay=0.05))
            await run.output
            (span,) = spans()
    attributes = dict(span.attributes)
    assert {name for name in attributes if name.startswith("gen_ai.")} <= CONVENTIONS
    assert 0 < attributes.pop("gen_ai.response.time_to_first_chunk") < (span.end_time - span.start_time) / 1e9
    assert attributes == {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.provider.name": "langgraph",
        "gen_ai.agent.id": "chat",
        "gen_ai.agent.name": "chat",
        "gen_ai.conversation.id": thread.thread_id,
        "gen_ai.request.stream": True,
        "gen_ai.response.id": run.id,
        "gen_ai.usage.input_tokens": 13,
        "gen_ai.usage.output_tokens": 5,
        "langgraph.run.status": "completed",
        "server.address": "127.0.0.1",
        "server.port": int(proxy.url.rpartition(":")[2]),
    }
    assert (span.name, span.kind, span.events) == ("invoke_agent chat", trace.SpanKind.CLIENT, ())
    assert span.parent == outer.get_span_context()
    parents = {id(request): request.headers["traceparent"].split("-")[1:3] for request in proxy.requests}
    assert {trace_id for trace_id, _ in parents.values()} == {f"{span.context.trace_id:032x}"}
    assert [parents[id(request)][1] for request in proxy.seen("command")] == [f"{span.context.span_id:016x}"]
    assert proxy.seen("stream")


@pytest.mark.parametrize("transport", ["sse", "runs"])
async def test_every_ending_ends_the_span_and_only_a_failure_is_an_error(connect, fake_url, transport, spans):
    def stream(assistant_id):
        return connect(fake_url).threads.stream(assistant_id=assistant_id, transport=transport)

    async with stream("approve") as thread:
        await (await thread.run.start(input=hi())).output
        await (await thread.run.respond("yes")).output
    async with stream("fail") as thread:
        with pytest.raises(errors.RunFailedError):
            await (await thread.run.start(input=hi())).output
    async with stream("chat") as thread:
        await (await thread.run.start(input=SLOW)).cancel()
        await thread.run.start(input=SLOW)
    async with stream(str(uuid.uuid4())) as thread:
        with pytest.raises(errors.APIStatusError) as refused:
            await thread.run.start(input=hi())
    assert outcomes(spans) == [
        ("interrupted", None, True),
        ("completed", None, True),
        ("failed", "RunFailedError", False),
        ("cancelled", None, True),
        ("detached", None, True),
        ("failed", refused.typename, False),
    ]
    assert [(span.status.description, span.events, span.parent) for span in spans()] == [(None, (), None)] * 6
    assert spans()[-1].name == "invoke_agent"


@pytest.mark.parametrize("install", ["async", "sync"])
async def test_usage_has_its_details_and_is_counted_once_for_a_repeated_key(connect, spans):
    details = {"input_token_details": {"cache_read": 4, "cache_creation": 3}, "output_token_details": {"reasoning": 2}}
    usage = {"input_tokens": 9, "output_tokens": 5, "total_tokens": 14, **details}
    with FakeServer({"agent": Script().say("Hello", usage=usage)}) as server:
        async with connect(server.url).threads.stream(assistant_id="agent") as thread:
            for _ in range(2):
                await (await thread.run.start(input=hi(), idempotency_key="once")).output
    first, second = ({k: v for k, v in span.attributes.items() if ".usage." in k} for span in spans())
    assert (first.keys() <= CONVENTIONS, list(first.values()), second) == (True, [9, 5, 4, 3, 2], {})


@pytest.mark.parametrize("install", ["async", "sync"])
async def test_a_resource_call_names_the_trace_unless_the_caller_does(connect, respx_mock, spans):
    route, client = respx_mock.route().respond(json={}), connect("http://mock.invalid")
    with trace.get_tracer("app").start_as_current_span("request") as outer:
        token = context.attach(baggage.set_baggage("tenant", "a"))
        await client.threads.get("t")
        await client.threads.get("t", headers={"Traceparent": "mine", "Baggage": "b=1"})
        context.detach(token)
    ours, theirs = (call.request.headers for call in route.calls)
    assert ours["traceparent"].split("-")[2] == f"{outer.get_span_context().span_id:016x}"
    assert (theirs["traceparent"], theirs["baggage"], spans()) == ("mine", "tenant=a,b=1", [])


def test_without_a_provider_nothing_is_imported_or_sent(fake_url):
    program = """if True:
        import sys
        from langgraph_client import get_sync_client
        def chat():
            before = set(sys.modules)
            with get_sync_client() as client, client.threads.stream(assistant_id="chat") as thread:
                thread.run.start(input={"messages": ["hi"]}, langsmith_tracing={"parent": True}).output
            print([name for name in set(sys.modules) - before if name.startswith(("opentelemetry", "langsmith"))])
        print("opentelemetry" in sys.modules)
        chat()
        from opentelemetry import trace
        with trace.use_span(trace.NonRecordingSpan(trace.SpanContext(1, 2, is_remote=True))):
            chat()"""
    with Proxy(fake_url) as proxy:
        assert python("-c", program, url=proxy.url).split() == ["False", "[]", "[]"]
    assert not {"traceparent", "baggage", "langsmith-trace"} & {name for r in proxy.requests for name in r.headers}


async def test_a_run_learns_of_the_langsmith_run_that_it_is_asked_to_join(connect, real_url, transport):
    client = connect(real_url)

    async def config_of(**options):
        async with client.threads.stream(assistant_id="chat", transport=transport) as thread:
            run = await thread.run.start(input=hi(), **options)
        return (await client.runs.get(thread.thread_id, run.id))["kwargs"]["config"]["configurable"]

    with (
        langsmith.tracing_context(enabled="local", client=mock.Mock()),
        langsmith.trace("call", project_name="my app") as call,
    ):
        linked = await config_of(langsmith_tracing={"parent": True})
        unlinked = await config_of(langsmith_tracing={"project_name": "other"})
    assert (linked["langsmith-trace"], linked["langsmith-project"]) == (call.dotted_order, "my app")
    assert "langsmith-trace" not in unlinked
    with pytest.raises(errors.InvalidInputError, match="parent"):
        await config_of(langsmith_tracing={"parent": "some-run-id"})
