"""The runs that make up one turn: the one with its input, and those that carried it on after a pause or a failure."""

from __future__ import annotations

from langgraph_client._core.thread.control import Control
from langgraph_client._core.thread.effects import Job, Procedure
from langgraph_client._core.thread.refresh import earlier_run
from langgraph_client._core.thread.run import RunState
from langgraph_client._core.thread.server.records import chains_in, find, had_input, in_turn


def runs_after(control: Control, first: RunState) -> Procedure[list[RunState]]:
    """Those that carried on the turn which `first` began, oldest first."""
    if first is control.thread.current:
        return []
    first_id = first.server_runs[0].id
    records = yield from control.api.runs(lambda records: find(first_id, records))
    chains = chains_in(in_turn(records))
    place = next((place for place, chain in enumerate(chains) if find(first_id, chain)), len(chains))
    runs = []
    for chain in chains[place + 1 :]:
        if had_input((yield from control.api.whole(chain[0]))):
            break
        current = control.thread.current
        is_current = current is not None and find(current.latest.id, chain)
        runs.append(current if current and is_current else (yield from earlier_run(control, chain)))
    return runs


def cancel_own(control: Control) -> Job[bool] | None:
    """Take back the stream's last command, or stop its run. A run that it merely waits behind is left alone."""
    command = control.thread.last_command
    if command is None or command.is_duplicate:
        return None
    command.withdraw("The command's caller gave up before it was sent.")
    if command.started:
        return control.cancel(command.started[0])
    return control.cancel() if command.is_in_doubt else None
