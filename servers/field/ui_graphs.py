"""Graphs as a browser's front end has them."""

from __future__ import annotations

from chat_graphs import mailer
from graphs import State, Update, chain, claude, get_location, speaker


async def propose(state: State) -> Update:
    """The run ends with the model's calls. Their results come as the next input."""
    return {"messages": [await claude.bind_tools([get_location]).ainvoke(state["messages"])]}


proposer = chain(propose=propose).compile()
thorough = chain(mail=mailer, think=speaker("think"), report=speaker("long")).compile()
