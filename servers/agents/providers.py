"""Each provider's real model client, on an in-process mock.

A model's name picks its script in `SCRIPTS`. A script gets the history as `Turn`s and gives a `Reply`.
"""

import asyncio
import json
import re
import time
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

import httpx
import httpx2 as openai_httpx
from langchain_aws import ChatBedrockConverse
from langchain_deepseek import ChatDeepSeek
from langchain_google_genai import ChatGoogleGenerativeAI
from langchain_ollama import ChatOllama
from langchain_openai import ChatOpenAI

NOWHERE = "http://provider.invalid"


@dataclass
class Turn:
    role: str
    text: str


@dataclass
class Reply:
    text: str = ""
    calls: list = field(default_factory=list)  # (name, args)
    thought: str = ""
    call_id: str | None = None  # one id for every call
    index: Any = "own"  # what each call's index is, on Chat Completions
    delay: float = 0.003


SCRIPTS = {}


def script(function):
    SCRIPTS[function.__name__] = function
    return function


def pieces(text):
    return re.findall(r"\S+\s*", text)


def fresh(prefix):
    return f"{prefix}_{uuid4().hex[:12]}"


def asked(turns):
    return next(turn.text for turn in reversed(turns) if turn.role == "user")


def results(turns):
    start = max(i for i, turn in enumerate(turns) if turn.role == "user")
    return [turn.text for turn in turns[start:] if turn.role == "tool"]


def flat(content):
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content or [])


def streamed(module, frames, delay, media_type="text/event-stream"):
    async def body():
        for frame in frames:
            yield frame.encode()
            await asyncio.sleep(delay)

    return module.Response(200, headers={"content-type": media_type}, content=body())


def sse(data):
    return f"data: {json.dumps(data)}\n\n"


# OpenAI: Chat Completions and Responses


def unanswered(messages):
    waiting = []
    for message in messages:
        if message["role"] == "tool":
            if message["tool_call_id"] not in waiting:
                return "a tool result answers no call"
            waiting.remove(message["tool_call_id"])
        elif waiting:
            break
        else:
            waiting = [call["id"] for call in message.get("tool_calls") or []]
    return "a tool call has no result" if waiting else None


def completions(body):
    if reason := unanswered(body["messages"]):
        return openai_httpx.Response(400, json={"error": {"message": reason}})
    reply = SCRIPTS[body["model"]]([Turn(m["role"], flat(m.get("content"))) for m in body["messages"]])
    head = {"id": fresh("chatcmpl"), "created": 0, "model": body["model"]}
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
    calls = [(reply.call_id or fresh("call"), name, json.dumps(args)) for name, args in reply.calls]
    why = "tool_calls" if calls else "stop"
    if not body.get("stream"):
        made = [{"id": i, "type": "function", "function": {"name": n, "arguments": a}} for i, n, a in calls]
        message = {"role": "assistant", "content": reply.text, "tool_calls": made or None}
        choices = [{"index": 0, "message": message, "finish_reason": why}]
        return openai_httpx.Response(
            200, json={**head, "object": "chat.completion", "choices": choices, "usage": usage}
        )
    head["object"] = "chat.completion.chunk"

    def chunk(finish=None, **delta):
        return sse({**head, "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})

    frames = [chunk(role="assistant", content="")]
    frames += [chunk(content=None, reasoning_content=piece) for piece in pieces(reply.thought)]
    frames += [chunk(content=piece) for piece in pieces(reply.text)]
    for position, (call_id, name, args) in enumerate(calls):
        opening = {"id": call_id, "type": "function"}
        if reply.index == "own":
            frames.append(
                chunk(tool_calls=[{"index": position, **opening, "function": {"name": name, "arguments": ""}}])
            )
            frames += [chunk(tool_calls=[{"index": position, "function": {"arguments": p}}]) for p in pieces(args)]
        else:  # each call whole, as gateways in front of Gemini and Ollama send them
            place = {} if reply.index is None else {"index": reply.index}
            frames.append(chunk(tool_calls=[{**place, **opening, "function": {"name": name, "arguments": args}}]))
    frames += [chunk(why), sse({**head, "choices": [], "usage": usage}), "data: [DONE]\n\n"]
    return streamed(openai_httpx, frames, reply.delay)


def responses(body):
    turns = [
        Turn("tool", flat(item["output"]))
        if item.get("type") == "function_call_output"
        else Turn(item["role"], flat(item["content"]))
        for item in body["input"]
        if "role" in item or item.get("type") == "function_call_output"
    ]
    reply, events, output = SCRIPTS[body["model"]](turns), [], []
    shell = {
        "id": fresh("resp"),
        "object": "response",
        "created_at": 0,
        "model": body["model"],
        "output": [],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "status": "in_progress",
    }

    def emit(kind, **data):
        events.append(
            f"event: response.{kind}\n" + sse({"type": f"response.{kind}", "sequence_number": len(events), **data})
        )

    def item(empty, whole, inside):
        at = {"output_index": len(output), "item_id": empty["id"]}
        emit("output_item.added", output_index=len(output), item=empty)
        for kind, data in inside:
            emit(kind, **at, **data)
        emit("output_item.done", output_index=len(output), item=empty | whole)
        output.append(empty | whole)

    emit("created", response=shell)
    if reply.thought:
        part = {"type": "summary_text", "text": reply.thought}
        inside = [("reasoning_summary_part.added", {"summary_index": 0, "part": part | {"text": ""}})]
        inside += [("reasoning_summary_text.delta", {"summary_index": 0, "delta": p}) for p in pieces(reply.thought)]
        item({"id": fresh("rs"), "type": "reasoning", "summary": []}, {"summary": [part]}, inside)
    if reply.text:
        part = {"type": "output_text", "text": reply.text, "annotations": []}
        inside = [("content_part.added", {"content_index": 0, "part": part | {"text": ""}})]
        inside += [("output_text.delta", {"content_index": 0, "delta": p, "logprobs": []}) for p in pieces(reply.text)]
        inside += [("output_text.done", {"content_index": 0, "text": reply.text, "logprobs": []})]
        empty = {"id": fresh("msg"), "type": "message", "role": "assistant", "status": "in_progress", "content": []}
        item(empty, {"content": [part], "status": "completed"}, inside)
    for name, args in reply.calls:
        empty = {"id": fresh("fc"), "type": "function_call", "call_id": fresh("call"), "name": name, "arguments": ""}
        inside = [("function_call_arguments.delta", {"delta": p}) for p in pieces(json.dumps(args))]
        item(empty, {"arguments": json.dumps(args), "status": "completed"}, inside)
    usage = {
        "input_tokens": 10,
        "output_tokens": 5,
        "total_tokens": 15,
        "input_tokens_details": {"cached_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    emit("completed", response=shell | {"output": output, "status": "completed", "usage": usage})
    return streamed(openai_httpx, events, reply.delay)


async def openai_route(request):
    return (responses if request.url.path.endswith("/responses") else completions)(json.loads(request.content))


def gpt(name, kind=ChatOpenAI, **settings):
    mock = openai_httpx.MockTransport(openai_route)
    clients = {
        "http_async_client": openai_httpx.AsyncClient(transport=mock),
        "http_client": openai_httpx.Client(transport=mock),
    }
    where = {"api_base" if kind is ChatDeepSeek else "base_url": f"{NOWHERE}/v1"}
    return kind(
        model=name,
        api_key="dummy",
        max_retries=0,
        stream_usage=True,
        **clients,
        **where,
        **{"use_responses_api": False, **settings},
    )


# Ollama, Gemini and Bedrock


def ollama(name):
    async def route(request):
        reply = SCRIPTS[name](
            [Turn(m["role"], m.get("content") or "") for m in json.loads(request.content)["messages"]]
        )
        deltas = [{"thinking": p} for p in pieces(reply.thought)] + [{"content": p} for p in pieces(reply.text)]
        deltas += [{"tool_calls": [{"function": {"name": n, "arguments": a}}]} for n, a in reply.calls]
        lines = [{"message": {"role": "assistant", "content": "", **delta}, "done": False} for delta in deltas]
        lines.append(
            {
                "message": {"role": "assistant", "content": ""},
                "done": True,
                "done_reason": "stop",
                "prompt_eval_count": 10,
                "eval_count": 5,
            }
        )
        frames = [json.dumps({"model": name, "created_at": "2026-01-01T00:00:00Z", **line}) + "\n" for line in lines]
        return streamed(httpx, frames, reply.delay, "application/x-ndjson")

    return ChatOllama(
        model=name, base_url=NOWHERE, reasoning=True, client_kwargs={"transport": httpx.MockTransport(route)}
    )


def gemini(name):
    async def route(request):
        turns = [
            Turn("tool", str(next(iter(part["functionResponse"]["response"].values()))))
            if "functionResponse" in part
            else Turn("user" if content["role"] == "user" else "assistant", part.get("text", ""))
            for content in json.loads(request.content)["contents"]
            for part in content["parts"]
        ]
        reply = SCRIPTS[name](turns)
        parts = [{"text": p, "thought": True} for p in pieces(reply.thought)] + [
            {"text": p} for p in pieces(reply.text)
        ]
        parts += [
            {"functionCall": {"name": n, "args": a}, **({} if i else {"thoughtSignature": "c2ln"})}
            for i, (n, a) in enumerate(reply.calls)
        ]
        parts.append({"text": ""} if reply.calls else {"text": "", "thoughtSignature": "c2ln"})
        frames, response_id = [], fresh("r")
        for count, part in enumerate(parts, 1):
            last = {"finishReason": "STOP"} if count == len(parts) else {}
            so_far = 5 * count // len(parts)  # Gemini's counts are running totals
            frames.append(
                sse(
                    {
                        "candidates": [{"content": {"role": "model", "parts": [part]}, "index": 0, **last}],
                        "usageMetadata": {
                            "promptTokenCount": 10,
                            "candidatesTokenCount": so_far,
                            "totalTokenCount": 10 + so_far,
                        },
                        "modelVersion": "gemini-3-flash-preview",
                        "responseId": response_id,
                    }
                )
            )
        return streamed(httpx, frames, reply.delay)

    return ChatGoogleGenerativeAI(
        model="gemini-3-flash-preview",
        api_key="dummy",
        vertexai=False,
        base_url=NOWHERE,
        max_retries=1,
        include_thoughts=True,
        client_args={"transport": httpx.MockTransport(route)},
    )


class Converse:
    """Stands in for boto3's client."""

    def __init__(self, name):
        self.name = name

    def converse_stream(self, messages, **_):
        turns = [
            Turn("tool", flat(block["toolResult"]["content"]))
            if "toolResult" in block
            else Turn(message["role"], block.get("text", ""))
            for message in messages
            for block in message["content"]
        ]
        return {"stream": self.events(SCRIPTS[self.name](turns))}

    def events(self, reply):
        blocks = []
        if reply.thought:
            thinking = [{"reasoningContent": {"text": p}} for p in pieces(reply.thought)]
            blocks.append((None, [*thinking, {"reasoningContent": {"signature": "c2ln"}}]))
        if reply.text:
            blocks.append((None, [{"text": p} for p in pieces(reply.text)]))
        for name, args in reply.calls:
            start = {"toolUse": {"toolUseId": fresh("tooluse"), "name": name}}
            blocks.append((start, [{"toolUse": {"input": p}} for p in ["", *pieces(json.dumps(args))]]))
        yield {"messageStart": {"role": "assistant"}}
        for index, (start, deltas) in enumerate(blocks):
            if start:
                yield {"contentBlockStart": {"contentBlockIndex": index, "start": start}}
            for delta in deltas:
                time.sleep(reply.delay)
                yield {"contentBlockDelta": {"contentBlockIndex": index, "delta": delta}}
            yield {"contentBlockStop": {"contentBlockIndex": index}}
        yield {"messageStop": {"stopReason": "tool_use" if reply.calls else "end_turn"}}
        yield {
            "metadata": {
                "usage": {"inputTokens": 10, "outputTokens": 5, "totalTokens": 15},
                "metrics": {"latencyMs": 1},
            }
        }


def bedrock(name):
    mock = Converse(name)
    return ChatBedrockConverse(
        model="us.anthropic.claude-sonnet-4-5-20250929-v1:0", region_name="us-east-1", client=mock, bedrock_client=mock
    )
