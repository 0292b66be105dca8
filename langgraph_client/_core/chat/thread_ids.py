"""Thread ids from a program's own keys."""

import json
from uuid import UUID, uuid5

from langgraph_client.errors import InvalidInputError

# Users find their stored threads by this value and by the encoding below, so neither may ever change.
_NAMESPACE = UUID("6f1d0c52-93b7-4e0a-8a55-2c7be1f4d9a3")


def thread_id_for(*keys: str) -> str:
    """The thread id for these strings, such as a user's id and a chat's. It is the same in every process.

    Different keys give different ids: `("a", "bc")` is not `("ab", "c")`. Anyone who knows the keys can work out the
    id, so it is no secret.
    """
    if not keys:
        raise InvalidInputError("thread_id_for needs at least one key.")
    for key in keys:
        # A `None` in place of a user's id must not give all such users one thread.
        if not isinstance(key, str):
            raise InvalidInputError(f"Each key of thread_id_for must be a string, not {type(key).__name__}.")
    return str(uuid5(_NAMESPACE, json.dumps([key.encode(errors="surrogatepass").hex() for key in keys])))
