"""The guard against the binary."""

import asyncio
import importlib
import pickle
import time
from datetime import datetime, timedelta, timezone

import pytest
from fastapi.testclient import TestClient
from servers import NO_QUOTA, Gateway, HttpError, eventually

from faultgate_client import Client, Held, _holds


def call(client, error=None, scope="", dependency="openai"):
    """Makes one guarded call. Returns the `Held` that stopped it, or None if it was made."""
    try:
        with client.guard(dependency, scope=scope):
            if error:
                raise error
    except Held as held:
        return held
    except Exception as raised:
        assert raised is error
    return None


def test_every_form_reports_once_and_raises_the_same_exception(client, gateway, service):
    error = ValueError("no such colour")
    guard = client.guard("openai")

    def block():
        with client.guard("outer"), client.guard("openai"):
            raise error

    async def async_block():
        async with client.guard("openai"):
            raise error

    @guard
    def function():
        raise error

    @guard
    async def coroutine():
        raise error

    @guard
    def generator():
        yield 1
        raise error

    @guard
    async def async_generator():
        yield 1
        raise error

    async def drain():
        return [item async for item in async_generator()]

    forms = [block, function, lambda: list(generator())]
    forms += [lambda form=form: asyncio.run(form()) for form in (async_block, coroutine, drain)]
    for form in forms:
        with pytest.raises(ValueError) as raised:
            form()
        assert raised.value is error

    eventually(lambda: gateway.failures(service) == 6)
    assert {condition["dependency"] for condition in gateway.conditions(service)} == {"openai"}
    assert client.stats().stored == 6


def test_cancellations_and_held_calls_are_not_reported(client):
    for error in (asyncio.CancelledError(), KeyboardInterrupt(), Held("CIRCUIT_OPEN", "stripe")):
        with pytest.raises(type(error)), client.guard("openai"):
            raise error
    assert client.flush(10)
    assert client.stats().stored == 0


def test_a_block_holds_its_tenant_in_every_process_but_not_an_observer(client, gateway, service):
    with (
        Client(service, gateway=gateway.url, environment="production") as other,
        Client(service, gateway=gateway.url, environment="production", observe=True) as observer,
    ):
        call(other, dependency="stripe")
        call(client, HttpError(429, NO_QUOTA["error"]["message"]), scope=42)

        held = eventually(lambda: call(other, HttpError(404), scope="42/chat7"))
        assert (held.code, held.dependency, held.until) == ("QUOTA_EXHAUSTED", "openai", None)
        assert held.actions[0].kind == "upgrade_plan"
        assert vars(pickle.loads(pickle.dumps(held))) == vars(held)
        assert call(other, scope="globex") is None
        assert call(observer, scope=42) is None


def test_an_odd_name_of_one_dependency_does_not_cost_another_its_holds(client):
    for name in ("", " ", ",", "x" * 5000, "caf\u00e9 \ud83d&=?", "https://API.example.com/v1"):
        assert call(client, dependency=name) is None
    call(client, HttpError(402), dependency="https://API.example.com/v1")
    held = eventually(lambda: call(client, HttpError(404), dependency="https://API.example.com/v1"))
    assert held.code == "PAYMENT_REQUIRED"


def test_a_throttle_holds_until_the_time_that_the_provider_gave(client):
    call(client, HttpError(429, headers={"Retry-After": "40"}))
    held = eventually(lambda: call(client, HttpError(404)))
    assert held.code == "RATE_LIMITED"
    assert timedelta(seconds=20) < held.until - datetime.now(timezone.utc) <= timedelta(seconds=41)


@pytest.mark.parametrize("is_async", [False, True])
def test_a_circuit_opens_and_a_probe_that_works_ends_it(is_async, client, feed, monkeypatch):
    monkeypatch.setattr(_holds, "PROBE_CIRCUIT_EVERY", 0.5)

    async def call_async():
        try:
            async with client.guard("openai"):
                pass
        except Held as held:
            return held

    def is_open():
        return any(condition.code == "CIRCUIT_OPEN" for condition in feed.conditions())

    held = eventually(lambda: call(client, ConnectionRefusedError("Connection refused")))
    assert held.code == "CIRCUIT_OPEN"
    assert held.condition_id
    assert feed.wait_for(is_open, 10)

    eventually(lambda: (asyncio.run(call_async()) if is_async else call(client)) is None)
    assert feed.wait_for(lambda: not is_open(), 8)


def test_killing_the_gateway_fails_no_call_and_loses_no_report():
    with Gateway() as gateway, Client("chat", gateway=gateway.url) as client, client.subscribe() as feed:
        assert call(client) is None
        assert feed.wait_for(lambda: not feed.stale, 10)

        gateway.kill()
        assert feed.wait_for(lambda: feed.stale, 10)
        for _ in range(20):
            assert call(client, ConnectionResetError("Connection reset by peer")) is None
            assert call(client) is None
            time.sleep(0.005)
        assert not client.flush(0.1)
        assert gateway.address in eventually(lambda: client.stats().last_error)

        gateway.start()
        assert client.flush(15)
        eventually(lambda: gateway.failures("chat") == 20)
        call(client, HttpError(402))
        assert feed.wait_for(lambda: feed.status().level == "blocked", 15)
        assert eventually(lambda: call(client, HttpError(404))).code == "PAYMENT_REQUIRED"


def test_the_example_stops_calling_for_a_tenant_without_quota(gateway, provider, monkeypatch):
    monkeypatch.setenv("FAULTGATE_GATEWAY", gateway.url)
    monkeypatch.setenv("OPENAI_BASE_URL", provider.url)
    monkeypatch.setenv("OPENAI_API_KEY", "test")
    chat = importlib.import_module("chat")

    with chat.client, TestClient(chat.app, raise_server_exceptions=False) as web:
        assert web.post("/chat/globex?prompt=Hi").json() == "Hello"

        answered = provider.response
        provider.answer(429, NO_QUOTA, {"x-should-retry": "false"})
        eventually(lambda: web.post("/chat/acme?prompt=Hi").status_code == 503)
        calls = len(provider.requests)
        assert web.post("/chat/acme?prompt=Hi").json() == {"detail": "QUOTA_EXHAUSTED"}
        assert len(provider.requests) == calls

        provider.response = answered
        assert web.post("/chat/globex?prompt=Hi").json() == "Hello"
