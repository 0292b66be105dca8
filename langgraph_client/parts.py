"""What `parts` gives: everything that happens in a run, as frozen dataclasses whose union is `Part`.

Each has a `namespace`, and a `type` that is its class's name in snake case. Every start has exactly one end, deltas
lie between the two, and `RunEnd` comes last.
"""

from langgraph_client._core.folds.parts import (
    Custom,
    Gap,
    MessageEnd,
    MessageStart,
    MessageWithdrawn,
    Part,
    ReasoningDelta,
    RunEnd,
    State,
    SubgraphEnd,
    SubgraphStart,
    TextDelta,
    ToolArgsDelta,
    ToolDelta,
    ToolEnd,
    ToolStart,
)

__all__ = [
    "Custom",
    "Gap",
    "MessageEnd",
    "MessageStart",
    "MessageWithdrawn",
    "Part",
    "ReasoningDelta",
    "RunEnd",
    "State",
    "SubgraphEnd",
    "SubgraphStart",
    "TextDelta",
    "ToolArgsDelta",
    "ToolDelta",
    "ToolEnd",
    "ToolStart",
]
