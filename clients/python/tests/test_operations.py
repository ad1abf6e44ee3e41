"""Operations, retries and fallbacks against the binary."""

import asyncio

import openai
import pytest
import tenacity
from servers import HttpError, eventually

from faultgate_client import Held, Served, _fallback


@pytest.fixture
def notices(client):
    notices = []
    with client.subscribe(on_notice=notices.append) as feed:
        assert feed.wait_for(lambda: not feed.stale, 10)
        yield notices


@pytest.fixture
def records(client, monkeypatch):
    """What the client queues. It is sent all the same."""
    records = []
    push = client._sender.push

    def note_and_push(kind, fields):
        records.append(fields)
        push(kind, fields)

    monkeypatch.setattr(client._sender, "push", note_and_push)
    return records


def story(records):
    """For each failure its attempt and the most there may be, and for each outcome its kind."""
    return [
        record["kind"].removeprefix("OUTCOME_KIND_")
        if "kind" in record
        else (record["retry"]["attempt"], record["retry"].get("max_attempts"))
        for record in records
    ]


def flaky(*errors):
    left = list(errors)

    def work():
        if left:
            raise left.pop(0)
        return "done"

    return work


def test_tenacitys_attempts_are_one_operation_that_recovers(client, gateway, records, notices):
    work = flaky(HttpError(503), HttpError(503))
    recovered = gateway.totals().get("recovered", 0)

    @client.operation()
    @tenacity.retry(stop=tenacity.stop_after_attempt(5), retry=tenacity.retry_if_not_exception_type(Held))
    def ask():
        with client.guard("openai", scope="acme"):
            return work()

    assert ask() == "done"
    assert story(records) == [(1, None), (2, None), "RECOVERED"]
    eventually(lambda: any(notice.kind == "ended" for notice in notices))
    eventually(lambda: gateway.totals().get("recovered") == recovered + 1)


def test_an_operation_gives_up_when_tenacity_does(client, records):
    ask = tenacity.retry(stop=tenacity.stop_after_attempt(2))(client.guard("openai")(flaky(*[HttpError(503)] * 2)))
    with pytest.raises(tenacity.RetryError), client.operation():
        ask()
    assert story(records) == [(1, None), (2, None), "GAVE_UP"]


def test_an_operation_that_another_dependency_serves_fell_back_and_the_block_stays(client, feed, records):
    with client.operation():
        try:
            client.guard("openai")(flaky(HttpError(402)))()
        except HttpError:
            client.guard("anthropic")(flaky())()
    assert story(records) == [(1, None), "FELL_BACK"]
    assert feed.wait_for(lambda: feed.status().level == "blocked", 10)


def test_a_fallbacks_failure_is_not_mixed_with_the_primarys(client, records):
    with pytest.raises(TimeoutError):
        try:
            raise HttpError(402)
        except HttpError:
            client.guard("anthropic")(flaky(TimeoutError("timed out")))()
    [failure] = records
    assert failure["message"] == "TimeoutError: timed out"
    assert "http_status" not in failure


@pytest.mark.parametrize("guarded", [False, True])
@pytest.mark.parametrize(
    ("errors", "expected"),
    [
        ([], []),
        ([HttpError(503)] * 2, [(1, 3), (2, 3), "RECOVERED"]),
        ([HttpError(503)] * 3, [(1, 3), (2, 3), (3, 3)]),
        ([HttpError(404)], [(1, 1)]),
        ([HttpError(429, headers={"Retry-After": "3600"})], [(1, 1)]),
        ([HttpError(503), Held("CIRCUIT_OPEN", "openai")], [(1, 3), "GAVE_UP"]),
    ],
)
def test_retry_reports_each_attempt_and_the_outcome(errors, expected, guarded, client, records):
    work = client.guard("openai")(flaky(*errors)) if guarded else flaky(*errors)
    try:
        assert client.retry(wait=0.001)(work)() == "done"
    except (HttpError, Held) as raised:
        assert raised is errors[-1]
    assert story(records) == expected


def test_retries_do_not_multiply(client, provider):
    provider.answer(503, headers={"retry-after-ms": "1"})
    with openai.OpenAI(base_url=provider.url, api_key="test") as sdk:

        @client.retry(attempts=2, wait=0.001)
        @client.retry(attempts=7, wait=0.001)
        def ask():
            sdk.chat.completions.create(model="small", messages=[])

        with pytest.raises(openai.InternalServerError):
            ask()
    # The SDK makes three requests at a time, and a third round would pass seven.
    assert len(provider.requests) == 6


def test_a_retry_that_is_cancelled_is_interrupted(client, records):
    @client.retry(wait=30)
    async def ask():
        raise HttpError(503)

    with pytest.raises(asyncio.TimeoutError):
        asyncio.run(asyncio.wait_for(ask(), 0.05))
    assert story(records) == [(1, 3), "INTERRUPTED"]


def test_a_task_that_outlives_an_operation_is_no_part_of_it(client, records):
    @client.guard("openai")
    async def background():
        raise HttpError(503)

    async def request():
        async with client.operation():
            task = asyncio.create_task(background())
        await task

    with pytest.raises(HttpError):
        asyncio.run(request())
    [failure] = records
    assert "correlation_id" not in failure


def test_a_fallback_serves_the_default_then_heals_then_serves_its_cache(client, gateway, feed, monkeypatch):
    monkeypatch.setattr(_fallback, "FIRST_WAIT", 0.01)
    fell_back = gateway.totals().get("recovered", 0)
    source = {}

    @client.fallback("model-list", default=[])
    def models():
        return source["models"]

    assert models() == Served([], "default")
    assert feed.wait_for(lambda: feed.status().level == "degraded", 10)
    eventually(lambda: gateway.totals().get("recovered") == fell_back + 1)

    source["models"] = ["small"]
    assert feed.wait_for(lambda: feed.status().level == "ok", 10)
    assert models() == Served(["small"], "live")
    source.clear()
    assert models() == Served(["small"], "cached")


def test_an_async_fallback_heals_in_a_task(client, records, monkeypatch):
    monkeypatch.setattr(_fallback, "FIRST_WAIT", 0.01)
    work = flaky(HttpError(503))

    @client.fallback("model-list", default="default", cached="from disk")
    @client.guard("registry")
    async def models():
        return work()

    async def until_live():
        assert await models() == Served("from disk", "cached")
        for _ in range(1000):
            await asyncio.sleep(0.01)
            if (served := await models()).source == "live":
                return served.value

    assert asyncio.run(until_live()) == "done"
    assert story(records) == [(1, 1), "RECOVERED"]
    assert records[0]["fallback"] == {"component": "model-list", "name": "cache"}
