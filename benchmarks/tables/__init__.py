"""The tables of `docs/performance.md`. Each function gives its heading row, then the others."""

from benchmarks.tables.cpu import readers, run_streams, scaling, sse, turns
from benchmarks.tables.crowds import chats, five_thousand, streams, ten_thousand
from benchmarks.tables.latency import first_token, reopening, round_trips
from benchmarks.tables.sizes import idle, install, long_run, memory

SELF_CONTAINED = [
    *(run_streams, sse, readers, scaling, turns),
    *(streams, five_thousand, ten_thousand, chats),
    *(long_run, memory, round_trips),
]
ALL = [*SELF_CONTAINED, idle, first_token, reopening, install]
