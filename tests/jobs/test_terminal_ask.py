import json
import signal

import pytest

from tests.cli.conftest import piped  # noqa: F401
from tests.support.proxy import Proxy
from tests.support.reading import until


@pytest.fixture
def ask(piped, agents_url):  # noqa: F811
    return lambda assistant, *words, url=agents_url: piped("ask", "--url", url, "--assistant", assistant, *words)


def test_standard_output_has_the_reply_alone(ask):
    command = ask("mailer", "Read", "this", "-")
    assert command.finish("piped\n") == (0, "")
    assert command.text == "Heard ['Read this\\n\\npiped']\n"


def test_a_pause_has_a_status_of_its_own_and_names_the_thread(ask):
    command = ask("mailer", "--json")
    status, errors = command.finish("email ana")
    result = json.loads(command.text)
    assert (status, result["status"], result["approvals"][0]["args"]) == (3, "interrupted", {"to": "ana"})
    assert result["thread_id"] in errors


def test_a_failure_or_a_missing_file_is_one_line_on_stderr(ask):
    for command in [ask("looping", "9"), ask("mailer", "hi", "--file", "missing.png"), ask("mailer")]:
        status, errors = command.finish()
        assert (status, command.text, errors.count("\n")) == (1, "", 1)


async def test_ctrl_c_cancels_the_run_and_deletes_its_thread(ask, agents_url):
    with Proxy(agents_url) as proxy:
        command = ask("deep", "long", url=proxy.url)
        await until(lambda: proxy.seen("command"))
        command.process.send_signal(signal.SIGINT)
        assert command.finish() == (130, "")
    assert proxy.seen("cancel")
    assert proxy.requests[-1].method == "DELETE"
