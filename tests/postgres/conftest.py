"""Tests on two servers with PostgreSQL and Redis, each as two workers behind nginx. See `servers/deploy`."""

import os
import shutil

import pytest

from tests.agents.conftest import rest, stream, user  # noqa: F401
from tests.support.shared_servers import DEPLOYMENTS


@pytest.fixture(scope="session", params=DEPLOYMENTS)
def url(request, url_of):
    if not shutil.which("micromamba"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("This test needs micromamba on the PATH.")
    return url_of(request.param)


@pytest.fixture(params=["auto", "sse"])
def transport(request):
    return request.param


@pytest.fixture(params=["async", "sync"])
def install(request):
    return request.param
