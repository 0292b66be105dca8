"""A conversation: messages, the runs that they start, and the answers that those ask for."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from langgraph_client import Approval, Decision, Message, SyncRun, ThreadStream
from langgraph_client.cli._background import in_background
from langgraph_client.cli._ctrl_c import CtrlC
from langgraph_client.cli._keyboard import drop_typeahead, read_line
from langgraph_client.cli._questions import as_answer, as_decision, choices_for
from langgraph_client.cli._rows import history_rows
from langgraph_client.cli._screen import Screen
from langgraph_client.cli._text import complain
from langgraph_client.errors import InterruptError, InvalidInputError, LangGraphError, RunCancelledError, RunFailedError

HINT = "/edit [#N] [text], /retry [#N], /history. Ctrl-C stops a run. Ctrl-D leaves."
_SLASH_COMMAND = re.compile(r"/(?P<name>edit|retry|history|help)(?:\s+#(?P<number>\d{1,9}))?(?:\s+(?P<text>.*))?")


class _SlashCommand(Exception):
    """Leaves whatever question was being asked."""

    def __init__(self, typed: re.Match[str]) -> None:
        self.name, self.text = typed["name"], (typed["text"] or "").strip()
        self.number = int(typed["number"]) if typed["number"] else None


class Chat:
    def __init__(self, thread: ThreadStream, screen: Screen, read: Callable[[str], str] = read_line) -> None:
        self._thread, self._screen, self._read_line = thread, screen, read
        self._is_typed = sys.stdin.isatty()
        self._has_declined = False
        self._ctrl_c = CtrlC(partial(thread.run.cancel, keep_partial=True), is_typed=self._is_typed)

    def converse(self) -> None:
        """Until the input ends."""
        if (run := self._thread.current_run) and run.status == "running":
            with self._surviving_errors():
                self._play(lambda: run, shows_input=True)
        with suppress(EOFError):
            while True:
                self.answer_all()
                self._attend(self._take_message)

    def send(self, text: str) -> None:
        self._play(partial(self._thread.run.send, text, discard_interrupts=self._has_declined))

    def answer_all(self) -> None:
        """Ask the pending questions, and those that their answers lead to."""
        while self._thread.interrupts and not self._has_declined:
            self._attend(self._take_answers)

    def _attend(self, take: Callable[[], None]) -> None:
        with self._surviving_errors():
            try:
                take()
            except _SlashCommand as command:
                self._obey(command)

    @contextmanager
    def _surviving_errors(self) -> Iterator[None]:
        try:
            yield
        except LangGraphError as error:
            # A person can try again. A script's next line may have been meant for what did not happen.
            is_passing = error.retryable or isinstance(error, RunFailedError | InterruptError | InvalidInputError)
            if not (self._is_typed and is_passing):
                raise
            complain(error)

    def _take_message(self) -> None:
        is_at_breakpoint = self._thread.interrupted and not self._thread.interrupts
        if self._has_declined:
            self._screen.say("hint", "Not answered. Your next message begins a new turn.")
        elif is_at_breakpoint:
            drop_typeahead()
            self._screen.ask("An empty line continues. A message begins a new turn.")
        text = self._read(may_be_empty=is_at_breakpoint)
        if text.strip():
            self.send(text)
        else:
            self._play(self._thread.run.resume)

    def _take_answers(self) -> None:
        decisions: list[Decision] = []
        responses: dict[str, object] = {}
        approvals = self._thread.approvals
        try:
            for interrupt in self._thread.interrupts:
                interrupt_id = interrupt["interrupt_id"]
                if actions := [approval for approval in approvals if approval.interrupt_id == interrupt_id]:
                    decided, responses_in_json = self._review(actions)
                    decisions += decided
                    responses |= responses_in_json
                else:
                    drop_typeahead()
                    self._screen.ask(interrupt["value"])
                    responses[interrupt_id] = as_answer(self._read())
        except KeyboardInterrupt:
            if not self._is_typed:
                raise
            self._has_declined = True
            return
        except EOFError:
            if not (decisions or responses):
                raise
        self._play(partial(self._thread.run.decide, decisions, responses=responses))

    def _review(self, actions: list[Approval]) -> tuple[list[Decision], dict[str, object]]:
        """A decision on each action of an interrupt, or else its whole answer, if that is typed as JSON."""
        decisions: list[Decision] = []
        while len(decisions) < len(actions):
            action = actions[len(decisions)]
            drop_typeahead()
            self._screen.propose(action, choices_for(action))
            line = self._read()
            if isinstance(answer := as_answer(line), dict | list):
                return [], {action.interrupt_id: answer}
            with self._surviving_errors():
                decisions.append(as_decision(line, action, self._ask))
        return decisions, {}

    def _obey(self, command: _SlashCommand) -> None:
        if command.name == "help":
            self._screen.say("hint", HINT)
        elif command.name != "edit" and command.text:
            raise InvalidInputError(f"/{command.name} takes no text. A message's number is written as in /retry #2.")
        elif command.name == "history":
            transcript = self._thread.history()
            self._screen.show(partial(history_rows, transcript))
            self._screen.say("hint", f"{len(transcript)} stored message{'s' * (len(transcript) != 1)}")
        elif command.name == "retry":
            self._play(partial(self._thread.run.regenerate, self._user_message(command.number).id))
        else:
            self._edit(self._user_message(command.number), command.text)

    def _edit(self, message: Message, text: str) -> None:
        try:
            text = text or self._ask(f"In place of: {message.text}\nAn empty line keeps it.")
        except KeyboardInterrupt:
            if not self._is_typed:
                raise
        if text.strip():
            self._play(partial(self._thread.run.edit, str(message.id), text))

    def _user_message(self, number: int | None) -> Message:
        """Counted from 1, as `/history` shows them. By default, the last."""
        messages = [message for message in self._thread.history() if message.role == "user"]
        if not messages:
            raise InvalidInputError("You have sent no message yet.")
        if number is not None and not 1 <= number <= len(messages):
            raise InvalidInputError(f"There is no message #{number}. Yours go from #1 to #{len(messages)}.")
        return messages[-1 if number is None else number - 1]

    def _ask(self, question: str) -> str:
        self._screen.ask(question)
        return self._echoed(self._read_line(self._screen.prompt))

    def _read(self, *, may_be_empty: bool = False) -> str:
        while not ((line := self._read_line(self._screen.prompt)).strip() or may_be_empty):
            pass
        if typed := _SLASH_COMMAND.fullmatch(self._echoed(line)):
            raise _SlashCommand(typed)
        return line

    def _echoed(self, line: str) -> str:
        if not (self._is_typed and sys.stdout.isatty()):
            self._screen.say("input", line)
        return line

    def _play(self, command: Callable[[], SyncRun], *, shows_input: bool = False) -> None:
        self._has_declined = False
        try:
            with self._ctrl_c.cancels():
                self._screen.follow(in_background(command).result, shows_input=shows_input)
        except RunCancelledError:
            self._screen.say("cancelled", "cancelled")
