"""Every duration that the client goes by, in seconds. A pair is the first and the longest of delays that double."""

# Connections

HEARTBEAT = 5.0
"""The time between the comments that a server sends on a quiet stream."""
IDLE_TIMEOUT = 3 * HEARTBEAT
"""The silence after which a connection is replaced."""
QUIET = 1.0
"""The time with no event after which none is taken to be on its way."""
REPLAY_WAIT = 0.25
"""How long a command waits for a new connection's replay. After that, its run is read from its own stream."""
CONNECT_WAIT = 2.0
"""How long a command waits for the thread's connection to open. After that, its run is read from its own stream."""
DOUBT_DELAYS = (0.1, 1.0)
"""The wait before joining a run again, to tell a repeated frame from a repeated token. Its millisecond must be over."""
TOOL_EVENTS_MEMORY = 600.0
"""How long a server is taken to refuse the stream mode `tools`. Finding out again costs a round trip."""

# Requests

LEAST_PATIENCE = 3.0
"""The shortest wait for a reply, however short `idle_timeout` is."""
FIRST_CONTACT = 1.0
"""How long a server that has never answered is tried again. Most likely its URL is wrong."""
LONGEST_RETRY_AFTER = 300.0
"""How long a `Retry-After` header may ask to wait. Waiting longer would look like a hang."""
KEEP_ALIVE = 4.0
"""How long an idle connection is kept. It is below uvicorn's 5 s, so that no request meets one as it is closed."""
LAG_TICK = 0.05
"""The time between checks of how late the event loop's timers are, while a request is under way."""
OTHER_LOOP_PATIENCE = 5.0
"""How long closing a client waits for another event loop to close its part. That loop may be blocked, even on us."""

# Commands

LATE_ARRIVAL = 2.0
"""How long a request whose connection broke may still be on its way."""
SLOW_ARRIVAL = 6.0
"""The same for a request that timed out, which is known to be slow."""
ARRIVAL_POLL = (0.1, 0.5)
"""The time between checks for the run of a command whose reply was lost."""
RECALL_POLL = (0.25, 1.0)
"""The time between checks for the run of a command that is to be cancelled, and whose reply is slow."""
BUSY_POLL = (0.05, 1.0)
"""The time between checks of a thread that is busy with a run that is not being followed."""
RIVAL_DELAY = 1
"""The delay of a run whose user cannot hold a claim, so that the run can be taken back if it came second."""
DELAYED = RIVAL_DELAY + 0.5
"""How far a run's `created_at`, its due time, must be ahead for it to count as delayed."""
COPY_WATCH = 60.0
"""How long a request that was given up for lost is watched for, once it has been sent again."""
COPY_POLL = (0.1, 0.5)
"""The time between checks for such a request."""

# Claims

CLAIM_RENEWAL = 2.0
"""The time between a holder's signs of life."""
CLAIM_LEASE = 10.0
"""The time with no sign of life after which a holder is taken for dead."""
CLAIM_POLL = (0.1, 0.5)
"""The time between checks of a claim that someone else holds."""
CLAIM_CLEAN_UP = 120.0
"""How long deleting a claim is tried again, while its stream is open."""
CLAIM_RELEASE = 2.0
"""How long closing waits for claims to be deleted."""

# Following

END_POLL = (0.01, 1.0)
"""The time between asking whether a run has ended, once its events have hinted that it is about to."""
QUIET_POLL = (HEARTBEAT, 60.0)
"""The same while a run's own stream is silent. A restarted server may never end that stream."""
LEFT_OUT_POLL = (0.2, 25.0)
"""The wait after a step, before checkpoints are read for a channel that was left out. It grows fivefold."""
CONNECTED_POLL = 30.0
"""The time between checks for someone else's run, in case the thread's connection has missed it."""
IDLE_POLL = (0.5, 5.0)
"""The time between checks for someone else's run, when no connection would show it."""
EVENTS_KEPT = 120.0
"""How long a deployment keeps a run's events. Opening a thread does not wait for older ones."""
LEAST_EVENTS_KEPT = 3.0
"""How long even a server that is set to forget events sooner is taken to keep them."""
PAUSE_REPLAY_WAIT = 5.0
"""How long opening a paused thread waits for the events that say where its interrupts came from."""
HIDDEN_RUN_WAIT = 2.0
"""How long opening a busy thread waits to learn which run it is busy with, if the user may not list them."""

# Stopping

WIND_DOWN = 2.0
"""How long a cancel waits for the worker to stop writing, so that the next turn builds on a state that is final."""
CANCEL_ON_CLOSE = 5.0
"""How long closing waits for the server to take a cancel."""
CLEAN_UP = 0.5
"""How long closing waits for a cancelled task."""
TOOL_CLEAN_UP = 10.0
"""The same for an async tool of the user's, which may have `finally` blocks."""
