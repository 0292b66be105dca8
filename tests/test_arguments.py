import pytest

from langgraph_client import ClientTool, get_client
from langgraph_client.errors import InvalidInputError, StreamClosedError


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"transport": "carrier pigeon"}, "transport"),
        ({"transport": lambda context: None}, "transport"),
        ({"on_close": "explode"}, "on_close"),
        ({"assistant_id": ""}, "assistant_id"),
        ({"channels": "values"}, "list"),
        ({"channels": ["valuez"]}, "valuez"),
        ({"idle_timeout": 0}, "idle_timeout"),
        ({"run_start_timeout": "soon"}, "run_start_timeout"),
        ({"limits": None}, "limits"),
        ({"headers": 3}, "headers"),
        ({"tools": print}, "tools"),
        ({"tools": [3]}, "callable"),
        ({"tools": [len, ClientTool(print, name="len")]}, "Two tools"),
        ({"before_tool": 3}, "before_tool"),
    ],
)
async def test_a_bad_option_is_named_before_anything_is_sent(options, named):
    async with get_client(url="http://server.invalid") as client:
        with pytest.raises(InvalidInputError, match=named):
            client.threads.stream(**{"assistant_id": "chat", **options})


async def test_a_stream_that_was_never_opened_says_so():
    async with get_client(url="http://server.invalid") as client:
        thread = client.threads.stream(assistant_id="chat")
        for use in (thread.run.start, lambda: thread.output):
            with pytest.raises(StreamClosedError, match="context manager"):
                await use()
        with pytest.raises(InvalidInputError, match="subscribe"):
            thread.interleave_projections(["tools"])
        with pytest.raises(InvalidInputError, match="depth"):
            thread.subscribe(["values"], depth=-1)
