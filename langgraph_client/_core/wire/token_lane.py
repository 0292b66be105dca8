"""The shortest way from a frame to a reader, for a reply that is being written while nothing else happens.

Its tokens differ only in their text and their stamps. So what the decoder and the folds found for one holds for the
next, and no event need be made, only to be packed into the same row.
"""

from __future__ import annotations

from msgspec import Struct

from langgraph_client._core.folds.message import MessageRecord
from langgraph_client._core.folds.projections import Projections
from langgraph_client._core.folds.tokens import Tokens
from langgraph_client._core.wire.runs.chunks import Stencil
from langgraph_client._core.wire.sse import Frame
from langgraph_client._core.wire.stamps import OVERHEAD, Stamps


class TokenLane(Struct):
    """Drop it once a frame or an event has gone another way, since that may have outdated the stencil or the row."""

    stencil: Stencil
    stamps: Stamps
    projections: Projections
    record: MessageRecord
    row: Tokens

    def piece_in(self, frame: Frame) -> str:
        """The text of a frame that can `add` to the row. Empty for any other frame."""
        return self.stencil.piece_in(frame[1]) if self.record.status == "streaming" else ""

    def add(self, piece: str, frame_id: bytes) -> None:
        self.stencil.pieces.append(piece)
        self.stamps.turn_to(frame_id)
        self.projections.lengthen(self.record, self.row, self.stamps.next(), piece, OVERHEAD + len(piece))
