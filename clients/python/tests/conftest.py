import os

import pytest
from servers import Gateway, Provider

from faultgate_client import Client


@pytest.fixture(scope="session", autouse=True)
def plain_environment():
    """Nothing of the developer's own setup may send a test anywhere but to the servers that it starts."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("FAULTGATE_", "OPENAI_", "ANTHROPIC_")):
                patch.delenv(name)
        patch.setenv("no_proxy", "127.0.0.1")
        yield


@pytest.fixture(scope="session")
def gateway():
    with Gateway() as gateway:
        yield gateway


@pytest.fixture
def provider():
    with Provider() as provider:
        yield provider


@pytest.fixture
def service():
    """A name that no other test uses on the shared gateway."""
    return f"chat-{os.urandom(4).hex()}"


@pytest.fixture
def client(gateway, service):
    with Client(service, gateway=gateway.url, environment="production") as client:
        yield client


@pytest.fixture
def feed(client):
    with client.subscribe() as feed:
        assert feed.wait_for(lambda: not feed.stale, 10), feed.last_error
        yield feed
