"""What the server's records of a thread's runs say."""

from __future__ import annotations

from datetime import datetime
from itertools import pairwise

from langgraph_client._core.codec import Json, as_dict
from langgraph_client._core.thread.settings import CONTINUES_KEY
from langgraph_client._core.timings import DELAYED
from langgraph_client.errors import CommandError

SUMMARY = ["run_id", "status", "created_at", "updated_at", "metadata", "multitask_strategy"]
"""The fields that a list of runs needs. A whole record repeats its run's input."""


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
    """As the JavaScript server lists them."""
    return any(time_of(one, "created_at") < time_of(next_, "created_at") for one, next_ in pairwise(page))


def is_delayed(record: Json) -> bool:
    """Nothing has happened to it since it fell due, if it has. That holds for good if it was cancelled before."""
    return time_of(record, "created_at") - time_of(record, "updated_at") > DELAYED and "updated_at" in record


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


def had_input(record: Json) -> bool:
    """Such a run begins by writing a checkpoint, so one that wrote none never began."""
    return as_dict(record.get("kwargs")).get("input") is not None


def answers_of(record: Json) -> Json:
    return as_dict(as_dict(as_dict(record.get("kwargs")).get("command")).get("resume"))


def is_on_protocol(record: Json) -> bool:
    configurable = as_dict(as_dict(as_dict(record.get("kwargs")).get("config")).get("configurable"))
    return bool(configurable.get("__event_streaming_v2"))


def chains_in(newest_first: list[Json]) -> list[list[Json]]:
    """The server runs that read as one, because client-side tools carried them on. Oldest first, and so is each."""
    chains: dict[str, list[Json]] = {}
    for record in reversed(newest_first):
        head = str(as_dict(record.get("metadata")).get(CONTINUES_KEY) or record["run_id"])
        chains[head] = [*chains.pop(head, ()), record]
    return list(chains.values())


def require_metadata(records: list[Json]) -> None:
    if any("metadata" not in record for record in records):
        raise CommandError("This server does not keep a run's metadata, so it cannot say which command started one.")
