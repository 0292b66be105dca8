from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from langgraph_client.errors import InvalidInputError
from tests.resources.conftest import HI, collect

DORMANT = {"schedule": "0 0 1 1 *", "enabled": False, "input": HI}


async def test_a_schedule_is_created_updated_and_deleted(client, tag):
    end = datetime.now(UTC).replace(microsecond=0) + timedelta(days=800)
    made = await client.crons.create("chat", **DORMANT, metadata=tag, end_time=end, timezone=ZoneInfo("Asia/Tokyo"))
    assert (made["timezone"], made["enabled"], made["payload"]["input"]) == ("Asia/Tokyo", False, HI)
    assert (await client.crons.get(made["cron_id"]))["schedule"] == DORMANT["schedule"]
    updated = await client.crons.update(made["cron_id"], schedule="0 0 2 1 *")
    assert (updated["schedule"], datetime.fromisoformat(updated["end_time"])) == ("0 0 2 1 *", end)
    assert (await client.crons.update(made["cron_id"], end_time=None))["end_time"] is None
    assert await client.crons.count(metadata=tag) == 1
    await client.crons.delete(made["cron_id"])
    assert await client.crons.count(metadata=tag) == 0


async def test_a_threads_schedules_are_searched(client, thread_id):
    ids = sorted([(await client.crons.create_for_thread(thread_id, "chat", **DORMANT))["cron_id"] for _ in range(3)])
    found = await collect(client.crons.iter_search(thread_id=thread_id, enabled=False, sort_by="cron_id", page_size=2))
    assert sorted(cron["cron_id"] for cron in found) == ids
    assert await client.crons.search(thread_id=thread_id, enabled=True) == []


async def test_a_timezone_must_have_a_name(mocked):
    with pytest.raises(InvalidInputError, match="timezone"):
        await mocked.crons.create("chat", **DORMANT, timezone=9)
