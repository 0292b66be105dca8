"""Our names, signatures and requests, held to langgraph-sdk's and to the server's OpenAPI document."""

import inspect
import json
import re
import typing
from collections import defaultdict
from datetime import UTC, datetime

import httpx
import jsonschema
import langgraph_sdk
import langgraph_sdk.errors
import langgraph_sdk.schema
import pytest

import langgraph_client.client
import langgraph_client.errors
import langgraph_client.schema
from tests.resources.conftest import MOCK_URL

CLASSES = {
    "assistants": "AssistantsClient",
    "threads": "ThreadsClient",
    "runs": "RunsClient",
    "crons": "CronClient",
    "store": "StoreClient",
    "http": "HttpClient",
}
METHODS = [
    f"{resource}.{name}"
    for resource, class_name in CLASSES.items()
    for name in vars(getattr(langgraph_sdk.client, class_name))
    if not name.startswith("_") and name != "request_reconnect"
]
REST_METHODS = [name for name in METHODS if not name.startswith("http.") and name != "threads.stream"]

# What the server offers and langgraph-sdk 0.4.17 does not.
OWN_METHODS = ["threads.get_storage", "crons.get", ".ok", ".info"]
OWN_ARGUMENTS = {
    **dict.fromkeys(["threads.search", "threads.count"], ("exclude_metadata",)),
    "runs.join": ("cancel_on_disconnect",),
}
LEFT_OUT = {
    "GET /threads/{thread_id}/history": "`get_history` uses the POST, which also takes filters",
    "POST /threads/{thread_id}/commands": "the thread protocol, which `threads.stream` speaks",
    "POST /threads/{thread_id}/stream/events": "the thread protocol, which `threads.stream` speaks",
    "GET /threads/{thread_id}/stream: stream_mode": "another name for `stream_modes`",
    **{
        f"POST {thread}/runs{action}: {field}": "it shapes a stream, and none is read"
        for thread in ("", "/threads/{thread_id}")
        for action, field in [
            ("", "feedback_keys"),
            *(("/wait", field) for field in ("feedback_keys", "stream_mode", "stream_resumable", "stream_subgraphs")),
        ]
    },
    "POST /a2a/{assistant_id}": "the A2A protocol, which has clients of its own",
    **dict.fromkeys(["GET /mcp/", "POST /mcp/", "DELETE /mcp/"], "the MCP protocol, which has clients of its own"),
    "GET /metrics": "text for Prometheus; `client.http.get('/metrics', params={'format': 'json'})` gives JSON",
    "GET /docs": "a web page",
}

ID = "abcdef00-0000-4000-8000-000000000001"
CHECKPOINT = {"thread_id": ID, "checkpoint_ns": "", "checkpoint_id": ID}
SAMPLES = {
    **dict.fromkeys(["thread_id", "assistant_id", "run_id", "cron_id", "checkpoint_id"], ID),
    **dict.fromkeys(["ids", "thread_ids", "run_ids"], (ID,)),
    **dict.fromkeys(["graph_id", "name", "description", "key", "query", "as_node"], "chat"),
    **{name: {"a": name} for name in ["metadata", "values", "value", "input", "context", "filter", "extract"]},
    "exclude_metadata": {"a": "b"},
    **{name: [name] for name in ["interrupt_before", "interrupt_after", "feedback_keys", "index", "prefix", "suffix"]},
    "before": CHECKPOINT,
    "checkpoint": CHECKPOINT,
    "command": {"resume": False, "goto": None},
    "config": {"tags": ["t"]},
    "end_time": datetime(2100, 1, 1),
    "headers": {"x-extra": "1"},
    "include": ["ttl"],
    "langsmith_tracing": {"project_name": "p"},
    "last_event_id": "1-0",
    "multitask_strategy": "reject",
    "namespace_prefix": ["n"],
    "on_run_created": None,
    "params": None,
    "payloads": [{"assistant_id": ID, "input": {"a": 1}, "webhook": None}],
    "schedule": "* * * * *",
    "select": ["metadata"],
    "supersteps": [{"updates": [{"values": {"a": 1}, "as_node": "n", "command": {"resume": 1}}]}],
    "timezone": UTC,
    "webhook": "https://hook.invalid/",
}
# langgraph-sdk sends these too, though the document leaves them out.
_RUN_EXTRAS = {"checkpoint_id", "langsmith_tracer", "strict_resume", "on_completion"}
UNDOCUMENTED = {
    **dict.fromkeys(["runs.create", "runs.stream", "runs.wait"], _RUN_EXTRAS),
    "crons.create": {"checkpoint_during", "multitask_strategy"},
    "crons.create_for_thread": {"checkpoint_during"},
    "threads.get_history": {"select"},
    "threads.get_state": {"select"},
    "threads.update_state": {"checkpoint_id"},
}
# What we send differently on purpose: the server ignores or refuses langgraph-sdk's form.
CORRECTED = {"threads.get_history": {"before"}, "threads.join_stream": {"stream_mode", "stream_modes"}}


def method_of(module, name, prefix=""):
    resource, method = name.split(".")
    return getattr(getattr(module, prefix + CLASSES.get(resource, "LangGraphClient")), method)


def sample(name, parameter, hint):
    """A value other than the default, from the table or else from the parameter's type."""
    if parameter.name == "namespace":
        return ["n", "m"] if name.startswith("store") else "child"
    if parameter.name in SAMPLES:
        return SAMPLES[parameter.name]
    kind = hint if typing.get_origin(hint) is typing.Literal else (*typing.get_args(hint), hint)[0]
    if kind in (int, bool):
        return 7 if kind is int else not parameter.default
    return next(choice for choice in typing.get_args(kind) if choice != parameter.default)


def arguments(name, *, required_only):
    method = method_of(langgraph_client.client, name)
    hints, positional, keywords = typing.get_type_hints(method), [], {}
    for parameter in list(inspect.signature(method).parameters.values())[1:]:
        if parameter.default is parameter.empty or not required_only:
            value = sample(name, parameter, hints[parameter.name])
            if parameter.kind is parameter.POSITIONAL_ONLY:
                positional.append(value)
            else:
                keywords[parameter.name] = value
    if name == "runs.cancel_many":  # it takes a status or ids, and not both
        keywords = {"status": "all"} if required_only else keywords | {"status": None}
    return positional, keywords


def answer(request):
    if request.url.path.endswith("/stream"):
        return httpx.Response(200, headers={"content-type": "text/event-stream"}, text="event: error\ndata: {}\n\n")
    return httpx.Response(200, json={})


def request_of(package, name, respx_mock, *, required_only=False, **changes):
    """An argument that `changes` sets to `...` is left out."""
    respx_mock.route().mock(side_effect=answer)
    resource, method = name.split(".")
    positional, keywords = arguments(name, required_only=required_only)
    keywords = {key: value for key, value in (keywords | changes).items() if value is not ...}
    with package.get_sync_client(url=MOCK_URL) as client:
        result = getattr(getattr(client, resource, client), method)(*positional, **keywords)
        if inspect.isgenerator(result):
            list(result)
    return respx_mock.calls.last.request


@pytest.mark.parametrize("prefix", ["", "Sync"])
@pytest.mark.parametrize("name", METHODS)
def test_a_signature_takes_what_langgraph_sdks_does(name, prefix):
    ours, theirs = (method_of(package.client, name, prefix) for package in (langgraph_client, langgraph_sdk))
    assert inspect.iscoroutinefunction(ours) == inspect.iscoroutinefunction(theirs)
    our_parameters, their_parameters = (dict(inspect.signature(method).parameters) for method in (ours, theirs))
    if name != "threads.stream":
        assert set(our_parameters) == {*their_parameters, *OWN_ARGUMENTS.get(name, ())}
    for position, their in enumerate(their_parameters.values()):
        our = our_parameters[their.name]
        if their.kind is not their.KEYWORD_ONLY:
            assert (our.kind, list(our_parameters).index(our.name)) == (their.kind, position)
        if name != "threads.stream" or their.name not in ("transport", "run_start_timeout"):
            assert our.default == (... if type(their.default) is object else their.default)


@pytest.mark.filterwarnings("ignore:`checkpoint_during` is deprecated")
@pytest.mark.parametrize("name", REST_METHODS)
def test_a_request_says_what_langgraph_sdks_does(name, respx_mock):
    def content(request):
        body = json.loads(request.content or "{}")
        fields = {**(body if isinstance(body, dict) else {"body": body})}
        fields |= {key: request.url.params.get_list(key) for key in request.url.params}
        headers = [request.headers.get(header) for header in ("x-extra", "last-event-id", "prefer")]
        kept = {key: value for key, value in fields.items() if key not in CORRECTED.get(name, ())}
        return request.method, request.url.path, headers, kept

    shared = dict.fromkeys(OWN_ARGUMENTS.get(name, ()), ...)
    ours = content(request_of(langgraph_client, name, respx_mock, **shared))
    assert ours == content(request_of(langgraph_sdk, name, respx_mock, **shared))


@pytest.mark.parametrize("name", REST_METHODS + OWN_METHODS)
def test_an_id_is_sent_as_the_server_stores_it(name, respx_mock):
    _, keywords = arguments(name, required_only=False)
    shouted = {
        key: json.loads(json.dumps(value).replace(ID, ID.upper()))
        for key, value in keywords.items()
        if ID in repr(value)
    }
    request = request_of(langgraph_client, name, respx_mock, **shouted)
    expected = request_of(langgraph_client, name, respx_mock)
    assert (request.url, request.content) == (expected.url, expected.content)


@pytest.fixture(scope="module")
def openapi(real_url):
    return httpx.get(f"{real_url}/openapi.json", trust_env=False).json()


def fields_of(schema, openapi):
    if "$ref" in schema:
        return fields_of(openapi["components"]["schemas"][schema["$ref"].rpartition("/")[2]], openapi)
    return set(schema.get("properties", ())).union(*(fields_of(part, openapi) for part in schema.get("allOf", ())))


def template_of(request, openapi):
    templates = [path for path in openapi["paths"] if re.fullmatch(re.sub("{.*?}", "[^/]+", path), request.url.path)]
    return min(templates, key=lambda path: path.count("{"))


def test_every_route_and_field_of_the_openapi_document_is_used_or_left_out_for_a_reason(openapi, respx_mock):
    calls = [
        *((name, {}) for name in REST_METHODS + OWN_METHODS),
        *((f"runs.{method}", {"thread_id": None}) for method in ("create", "stream", "wait")),
        ("assistants.get_subgraphs", {"namespace": ...}),
        ("runs.cancel_many", {"status": "all"}),
        ("threads.get_state", {"checkpoint": ...}),
        ("threads.get_state", {"checkpoint": ..., "checkpoint_id": ...}),
    ]
    sent = defaultdict(set)
    for name, changes in calls:
        request = request_of(langgraph_client, name, respx_mock, **changes)
        body = json.loads(request.content or "{}")
        fields = {*request.url.params, *request.headers, *(body if isinstance(body, dict) else ())}
        sent[f"{request.method} {template_of(request, openapi)}"] |= fields

    unused = set()
    for path, operations in openapi["paths"].items():
        for method, operation in operations.items():
            route = f"{method.upper()} {path}"
            schema = operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema", {})
            offered = {each["name"].lower() for each in operation.get("parameters", ()) if each["in"] != "path"}
            offered |= fields_of(schema, openapi)
            unused |= {f"{route}: {field}" for field in offered - sent[route]} if route in sent else {route}
    assert unused == set(LEFT_OUT)


@pytest.mark.parametrize("required_only", [True, False], ids=["fewest arguments", "all arguments"])
@pytest.mark.parametrize("name", REST_METHODS + OWN_METHODS)
def test_a_request_fits_the_openapi_document(name, required_only, openapi, respx_mock):
    request = request_of(langgraph_client, name, respx_mock, required_only=required_only)
    operation = openapi["paths"][template_of(request, openapi)][request.method.lower()]
    undocumented = UNDOCUMENTED.get(name, set())
    documented = {parameter["name"] for parameter in operation.get("parameters", ())}
    assert set(request.url.params) <= documented | undocumented
    if "requestBody" in operation:
        body, schema = json.loads(request.content), operation["requestBody"]["content"]["application/json"]["schema"]
        jsonschema.Draft202012Validator({**schema, "components": openapi["components"]}).validate(body)
        if isinstance(body, dict):
            assert set(body) <= fields_of(schema, openapi) | undocumented


def names_defined_in(module):
    source = inspect.getsource(module)
    return set(re.findall(r"^(?:class )?([A-Z]\w+)(?: =|:|\()", source, re.MULTILINE)) & set(vars(module))


def test_every_name_that_a_client_program_imports_exists():
    assert names_defined_in(langgraph_sdk.errors) - set(vars(langgraph_client.errors)) == set()
    assert names_defined_in(langgraph_sdk.schema) - set(vars(langgraph_client.schema)) == set()
    public = {name for name in langgraph_sdk.client.__all__ if not name.startswith("_")}
    assert public - set(langgraph_client.client.__all__) == {"configure_loopback_transports"}


@pytest.mark.parametrize(
    "name",
    [
        name
        for name, kind in vars(langgraph_sdk.schema).items()
        if name in names_defined_in(langgraph_sdk.schema)
        and (isinstance(kind, type) or typing.get_origin(kind) is typing.Literal)
    ],
)
def test_a_type_has_langgraph_sdks_keys_or_choices(name):
    ours, theirs = getattr(langgraph_client.schema, name), getattr(langgraph_sdk.schema, name)
    if typing.get_origin(theirs) is typing.Literal:
        assert set(typing.get_args(ours)) == set(typing.get_args(theirs))
    else:
        assert set(ours.__annotations__) == set(theirs.__annotations__)
