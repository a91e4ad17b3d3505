import pytest

from tests.server import Server
from tests.service.examples import XOR


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One server for the tests that leave it running. It holds the model `xor`."""
    with Server(tmp_path_factory.mktemp("server")) as running:
        running.train(**XOR)
        yield running
        assert "Traceback" not in running.log.read_text()
