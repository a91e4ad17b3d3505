from contextlib import contextmanager

import pytest

from tests.programs import Postgres
from tests.server import Server
from tests.service.examples import XOR
from tests.slow import slow_case

DATABASES = ["sqlite", slow_case("postgres")]


@contextmanager
def shared_server(folder, **settings):
    with Server(folder, **settings) as running:
        running.train(**XOR)
        yield running
        running.check_log()


@pytest.fixture(scope="session")
def sqlite_server(tmp_path_factory):
    with shared_server(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture(scope="session")
def postgres_server(tmp_path_factory, postgres):
    url = postgres.new_database()
    with shared_server(tmp_path_factory.mktemp("server"), database_url=url) as running:
        yield running


@pytest.fixture(scope="session")
def server(sqlite_server):
    """One server for the tests that leave it running. It holds the model `xor`."""
    return sqlite_server


@pytest.fixture(params=DATABASES)
def server_on_each_database(request):
    return request.getfixturevalue(f"{request.param}_server")


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as running:
        yield running


def new_database(request):
    if request.param == "sqlite":
        return {}
    return {"database_url": request.getfixturevalue("postgres").new_database()}


@pytest.fixture(params=DATABASES)
def database(request):
    """The settings for an empty database."""
    return new_database(request)


@pytest.fixture(scope="module", params=DATABASES)
def server_without_workers(request, tmp_path_factory):
    """The server, which queues three jobs at most, and the settings for its workers."""
    settings, folder = new_database(request), tmp_path_factory.mktemp("server")
    with Server(folder, "--workers", "0", max_queued_jobs=3, **settings) as running:
        yield running, settings
