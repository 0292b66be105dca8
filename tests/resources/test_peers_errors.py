"""A library that is handed our client goes on catching langgraph-sdk's errors."""

import pickle

import langgraph_sdk.errors
import pytest

from langgraph_client import errors
from tests.support.programs import python

NAMES = {
    400: "BadRequestError",
    401: "AuthenticationError",
    403: "PermissionDeniedError",
    404: "NotFoundError",
    409: "ConflictError",
    418: "APIStatusError",
    422: "UnprocessableEntityError",
    429: "RateLimitError",
    500: "InternalServerError",
}


@pytest.mark.parametrize(("status", "name"), NAMES.items())
async def test_a_status_error_is_also_its_namesake_and_no_other(mocked, respx_mock, status, name):
    respx_mock.route().respond(status)
    with pytest.raises(langgraph_sdk.errors.APIError) as raised:
        await mocked.threads.get("t")
    caught_as = {each for each in NAMES.values() if isinstance(raised.value, getattr(langgraph_sdk.errors, each))}
    assert (caught_as, raised.value.status_code) == ({name, "APIStatusError"}, status)
    assert type(raised.value) is type(pickle.loads(pickle.dumps(raised.value))) is getattr(errors, name)


def test_the_client_does_not_import_it_and_notices_a_late_import(fake_url):
    program = """
import sys, uuid, langgraph_client
with langgraph_client.get_sync_client() as client:
    try:
        client.threads.get(uuid.uuid4())
    except langgraph_client.errors.NotFoundError:
        print("langgraph_sdk" in sys.modules)
    from langgraph_sdk.errors import NotFoundError
    try:
        client.threads.get(uuid.uuid4())
    except NotFoundError:
        print("caught")
"""
    assert python("-c", program, url=fake_url).split() == ["False", "caught"]
