"""A lock that clients in any number of processes share, kept on the server.

The only atomic thing that every server offers is creating a thread with a given id and `if_exists="raise"`. So a claim
is an empty thread whose id follows from what is claimed. Its holder deletes it when done, and until then changes a mark
in its metadata every few seconds.

If the mark stands still for a whole lease, the holder is taken for dead. Waiters must not simply delete its claim, or
a slow one could delete the next holder's. They compete for a successor, whose id follows from the dead claim's mark,
and the winner deletes both.
"""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress
from typing import Literal
from uuid import NAMESPACE_URL, uuid4, uuid5

from langgraph_client._core.codec import Json, as_dict
from langgraph_client._core.rest.requests import route
from langgraph_client._core.rest.retry import growing, logger
from langgraph_client._core.thread.effects import Call, Host, Procedure, Wait
from langgraph_client._core.thread.server.api import ThreadApi
from langgraph_client._core.timings import CLAIM_CLEAN_UP, CLAIM_LEASE, CLAIM_POLL, CLAIM_RENEWAL
from langgraph_client.errors import APIError, ConflictError, LangGraphError, NotFoundError

CLAIM_KEY = "langgraph_client_claim"
_TTL = {"ttl": 24 * 60, "strategy": "delete"}  # minutes. A deployment then sweeps a claim that nobody takes over.
_MOST_SUCCESSORS = 3  # more dead holders than this in a row are claims that cannot be deleted
_MOST_MISSES = 5  # times in a row that a claim exists and cannot be read, before it counts as another user's


class _UnavailableError(Exception):
    """This user cannot hold the claim."""


class Claim:
    """One holder's turn at a lock. It begins to wait at once, in the background.

    Attributes:
        status: `"unavailable"` means that the user lacks a right, and must do without.
        error: Why it has `"failed"`.
        is_inherited: It was taken over from a holder that died.
        rival_subjects: What the holder that it waits for is busy with, once that one has shown that it is alive.
    """

    def __init__(self, claims: Claims, name: str, subjects: Collection[str], earlier: Claim | None) -> None:
        self.status: Literal["waiting", "held", "unavailable", "failed"] = "waiting"
        self.error: Exception | None = None
        self.is_inherited = False
        self.rival_subjects: list[str] = []
        self._claims = claims
        self._subjects = sorted(subjects)
        self._is_wanted = True
        self._is_followed = False  # by a later claim of this stream, which takes over what this one cannot delete
        self._last_tried = str(uuid5(NAMESPACE_URL, f"{CLAIM_KEY}/{name}"))
        self.job = claims.host.spawn(self._hold(self._last_tried, earlier))

    @property
    def is_settled(self) -> bool:
        return self.status != "waiting" or self.job.is_done

    def settled(self) -> Procedure[bool]:
        """Wait until the claim is held or turns out to be unavailable. Says whether it is held."""
        yield Wait(lambda: self.is_settled)
        if error := self.error or self.job.error:
            raise error
        return self.status == "held"

    def release(self) -> None:
        self._is_wanted = False

    def _hold(self, claim_id: str, earlier: Claim | None) -> Procedure[None]:
        if earlier:
            yield from earlier._hand_over()
            earlier = None  # or each claim would keep all those before it in memory
        held: list[str] = []
        try:
            yield from self._claims.require_delete_right()
            held = yield from self._take(claim_id, _MOST_SUCCESSORS)
        except (APIError, _UnavailableError) as error:
            if not getattr(error, "retryable", False):
                logger.info("a claim cannot be held (%s), so rivals are looked for afterwards", type(error).__name__)
                self.status = "unavailable"
                return
            self.status = "failed"
            self.error = error
        if held:
            self.status = "held"
            self.is_inherited = len(held) > 1
            while not (yield Wait(lambda: not self._is_wanted, CLAIM_RENEWAL)):
                yield from self._write(held[-1], self._mark())
        yield from self._delete(held or [self._last_tried])  # a request that failed may have created it all the same

    def _hand_over(self) -> Procedure[None]:
        self._is_followed = True
        yield Wait(lambda: self.job.is_done)

    def _take(self, claim_id: str, successors_left: int) -> Procedure[list[str]]:
        """The ids to delete afterwards: those of dead holders' claims, and then its own. Empty if it gives up."""
        misses = 0
        while self._is_wanted:
            if (yield from self._create(claim_id)):
                return [claim_id]
            mark = yield from self._read(claim_id)
            if mark and mark.get("holder") == self._claims.holder:  # the reply was lost, or an earlier delete was
                return [claim_id]
            misses = 0 if mark else misses + 1
            if misses >= _MOST_MISSES or as_dict(mark).get("is_stuck"):
                raise _UnavailableError
            if mark and (dead := (yield from self._await_end(claim_id, mark))):
                if not successors_left:
                    raise _UnavailableError
                held = yield from self._take(str(uuid5(NAMESPACE_URL, str(dead.get("beat")))), successors_left - 1)
                if held and (yield from self._read(claim_id)) == dead:
                    return [claim_id, *held]
                yield from self._delete(held)  # another waiter took over, and has finished already
        return []

    def _await_end(self, claim_id: str, mark: Json) -> Procedure[Json | None]:
        """Wait until a claim is released, or its holder is dead. Gives the last mark of one that is dead."""
        now = self._claims.host.now
        deadline = now() + CLAIM_LEASE
        for delay in growing(*CLAIM_POLL):
            if (yield Wait(lambda: not self._is_wanted, delay)):
                break
            asked_at = now()
            latest = yield from self._read(claim_id)
            if latest is None or latest.get("holder") != mark.get("holder"):
                break
            if latest != mark:
                mark = latest
                deadline = now() + CLAIM_LEASE
                self.rival_subjects = list(latest.get("subjects") or ())
            elif asked_at >= deadline:
                return mark
        return None

    def _mark(self) -> Json:
        return {"holder": self._claims.holder, "beat": uuid4().hex, "subjects": self._subjects}

    def _create(self, claim_id: str) -> Procedure[bool]:
        self._last_tried = claim_id
        body = {"thread_id": claim_id, "if_exists": "raise", "metadata": {CLAIM_KEY: self._mark()}, "ttl": _TTL}
        try:
            yield from self._claims.api.call(Call("POST", "/threads", body))
        except ConflictError:
            return False
        return True

    def _read(self, claim_id: str) -> Procedure[Json | None]:
        return _mark_in((yield from self._claims.api.get(Call("GET", route("threads", claim_id)))))

    def _write(self, claim_id: str, mark: Json) -> Procedure[None]:
        with suppress(LangGraphError):  # without the right to update, a claim lasts for one lease
            yield Call("PATCH", route("threads", claim_id), {"metadata": {CLAIM_KEY: mark}})

    def _delete(self, claim_ids: list[str]) -> Procedure[None]:
        """Delete claims that are still ours. After a lost reply or a lapsed lease, an id may be someone else's."""
        deadline = self._claims.host.now() + CLAIM_CLEAN_UP
        for delay in growing(CLAIM_POLL[0], CLAIM_RENEWAL):
            try:
                own = claim_ids and _mark_in((yield Call("GET", route("threads", claim_ids[-1]))))
                if own and own.get("holder") == self._claims.holder:
                    while claim_ids:
                        yield from self._delete_one(claim_ids[0])
                        del claim_ids[0]
                return
            except NotFoundError:
                return
            except LangGraphError:
                if self._claims.host.now() > deadline or (yield Wait(lambda: self._is_followed, delay)):
                    return

    def _delete_one(self, claim_id: str) -> Procedure[None]:
        try:
            yield Call("DELETE", route("threads", claim_id))
        except APIError as error:
            if error.retryable:
                raise
            # An auth filter refuses only now. Saying so spares every later client a lease's wait.
            yield from self._write(claim_id, self._mark() | {"is_stuck": True})


class Claims:
    """The claims of one thread stream."""

    def __init__(self, host: Host, api: ThreadApi) -> None:
        self.host = host
        self.api = api
        self.holder = uuid4().hex
        self._latest: dict[str, Claim] = {}
        self._may_delete = False

    @property
    def are_released(self) -> bool:
        return all(claim.job.is_done for claim in self._latest.values())

    def take(self, name: str, subjects: Collection[str] = ()) -> Claim:
        earlier = self._latest.get(name)
        claim = self._latest[name] = Claim(self, f"{self.api.thread_id}/{name}", subjects, earlier)
        return claim

    def release_all(self) -> None:
        for claim in self._latest.values():
            claim.release()

    def require_delete_right(self) -> Procedure[None]:
        """Delete a thread that does not exist, to test the right. Without it, a claim would stay in the user's list."""
        if not self._may_delete:
            with suppress(NotFoundError):
                yield from self.api.call(Call("DELETE", route("threads", str(uuid4()))))
            self._may_delete = True


def _mark_in(thread: object) -> Json | None:
    return as_dict(as_dict(as_dict(thread).get("metadata")).get(CLAIM_KEY)) or None
