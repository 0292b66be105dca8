"""What the server's records of a thread's runs say."""

from __future__ import annotations

import re
from datetime import datetime
from itertools import pairwise

from langgraph_client._core.codec import Json, as_dict
from langgraph_client._core.outcome import author_of, pending_in
from langgraph_client._core.thread.server.settings import ANSWERED_KEY, CONTINUES_KEY, TOKEN_KEY
from langgraph_client._core.timings import DELAYED
from langgraph_client.errors import CommandError

SUMMARY = ["run_id", "status", "created_at", "updated_at", "metadata", "multitask_strategy"]
"""The fields that a list of runs needs. A whole record repeats its run's input."""

PROTOCOL_KEY = "__event_streaming_v2"
"""In a run's `configurable`: it emits the thread protocol's events."""

_INTERRUPT_ID = re.compile(r"[0-9a-f]{32}").fullmatch


def normalised(record: Json) -> Json:
    """Aegra keeps a run's request at the top of its record, and of its metadata only that in the config."""
    if "metadata" in record or "config" not in record:
        return record
    return record | {"kwargs": record, "metadata": as_dict(as_dict(record["config"]).get("metadata"))}


def metadata_of(record: Json) -> Json:
    return as_dict(record.get("metadata"))


def is_unfinished(record: Json) -> bool:
    return record.get("status") in ("pending", "running")


def find(run_id: str, records: list[Json]) -> Json | None:
    return next((record for record in records if record.get("run_id") == run_id), None)


def is_whole(record: Json) -> bool:
    return not record.keys() <= set(SUMMARY)


def time_of(record: Json, field: str) -> float:
    try:
        return datetime.fromisoformat(record[field]).timestamp()
    except (KeyError, TypeError, ValueError):
        return 0.0


def is_oldest_first(page: list[Json]) -> bool:
    """Whether a page of runs is in the JavaScript server's order."""
    return any(time_of(one, "created_at") < time_of(next_, "created_at") for one, next_ in pairwise(page))


def is_delayed(record: Json) -> bool:
    """Whether a run has not been touched since it fell due. A run that was cancelled before then stays delayed."""
    margin = 0 if record.get("status") == "interrupted" else DELAYED
    return time_of(record, "created_at") - time_of(record, "updated_at") > margin and "updated_at" in record


def in_turn(newest_first: list[Json]) -> list[Json]:
    """The runs whose turn has come: not those that are delayed or queued, nor those cancelled while they were."""
    runs: list[Json] = []
    for record in reversed(newest_first):
        if not is_delayed(record) and not (runs and _stayed_behind(record, runs[-1])):
            runs.append(record)
    return runs[::-1]


def _stayed_behind(record: Json, ahead: Json) -> bool:
    if record.get("status") == "pending":
        return is_unfinished(ahead)
    if record.get("status") != "interrupted" or ahead.get("status") == "interrupted":
        return False
    return is_unfinished(ahead) or time_of(record, "updated_at") < time_of(ahead, "updated_at")


def input_of(record: Json) -> object:
    return as_dict(record.get("kwargs")).get("input")


def had_input(record: Json) -> bool:
    """Such a run begins by writing a checkpoint, so one that wrote none never began."""
    return input_of(record) is not None


def is_answer(record: Json) -> bool:
    return resume_of(record) is not None or ANSWERED_KEY in metadata_of(record)


def answers_of(record: Json, state: Json | None = None) -> list[str]:
    """The ids of the interrupts that a run answers. An answer with no id is to the question of the step in `state`."""
    metadata = metadata_of(record)
    if tags := as_dict(metadata.get(ANSWERED_KEY)):
        return [interrupt_id for interrupt_id, tag in tags.items() if str(metadata.get(TOKEN_KEY)).startswith(str(tag))]
    resume = resume_of(record)
    if isinstance(resume, dict) and resume and all(map(_INTERRUPT_ID, resume)):
        return list(resume)
    is_same_step = resume is not None and state and author_of(state) != record["run_id"]
    return [interrupt["interrupt_id"] for interrupt in pending_in(state or {})] if is_same_step else []


def question_tags_of(record: Json, state: Json | None) -> dict[str, str]:
    """See `RunState.question_tags`."""
    return as_dict(metadata_of(record).get(ANSWERED_KEY)) or dict.fromkeys(
        answers_of(record, state), record["run_id"][-8:]
    )


def resume_of(record: Json) -> object:
    return as_dict(as_dict(record.get("kwargs")).get("command")).get("resume")


def is_on_protocol(record: Json) -> bool:
    configurable = as_dict(as_dict(as_dict(record.get("kwargs")).get("config")).get("configurable"))
    return bool(configurable.get(PROTOCOL_KEY))


def head_of(record: Json) -> str:
    """The id of the first server run of the run that this one is part of."""
    return str(metadata_of(record).get(CONTINUES_KEY) or record["run_id"])


def chains_in(newest_first: list[Json]) -> list[list[Json]]:
    """The server runs that read as one, because client-side tools carried them on. Oldest first, and so is each.

    A late copy of a tool's result stands alone, if another run has succeeded since that tool's pause.
    """
    chains: dict[str, list[Json]] = {}
    overtaken: set[str] = set()
    for record in reversed(newest_first):
        head = head_of(record)
        if head in overtaken:
            head = record["run_id"]
        chains[head] = [*chains.pop(head, ()), record]
        if record.get("status") == "success":
            overtaken |= chains.keys() - {head}
    return list(chains.values())


def require_metadata(records: list[Json]) -> None:
    if any("metadata" not in record for record in records):
        raise CommandError("This server does not keep a run's metadata, so it cannot say which command started one.")
