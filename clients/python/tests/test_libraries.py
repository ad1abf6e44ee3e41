"""The errors of real libraries arrive with the catalog's code."""

import anthropic
import httpx
import openai
import pytest
import requests
from servers import NO_QUOTA, eventually, free_port

from faultgate_client._call_result import CallResult, result_of
from faultgate_client._failure import describe

MESSAGES = [{"role": "user", "content": "Hi"}]


def call_openai(url, timeout):
    with openai.OpenAI(base_url=url, api_key="test", max_retries=0, timeout=timeout) as sdk:
        sdk.chat.completions.create(model="small", messages=MESSAGES)


def call_anthropic(url, timeout):
    with anthropic.Anthropic(base_url=url, api_key="test", max_retries=0, timeout=timeout) as sdk:
        sdk.messages.create(model="small", max_tokens=1, messages=MESSAGES)


def call_httpx(url, timeout):
    httpx.post(url, timeout=timeout).raise_for_status()


def call_requests(url, timeout):
    requests.post(url, timeout=timeout).raise_for_status()


def error_body(kind, message):
    return {"type": "error", "error": {"type": kind, "message": message}}


NO_CREDIT = error_body("invalid_request_error", "Your credit balance is too low to access the Anthropic API.")
# The status and body of the answer, the code that must arrive, and whether the call counts as failed.
CASES = {
    "no quota": (429, NO_QUOTA, "QUOTA_EXHAUSTED", False),
    "no credit": (400, NO_CREDIT, "PAYMENT_REQUIRED", False),
    "wrong key": (401, error_body("authentication_error", "invalid x-api-key"), "PROVIDER_AUTH_FAILED", False),
    "rate limit": (429, error_body("rate_limit_error", "Rate limit reached for requests"), "RATE_LIMITED", False),
    "500": (500, error_body("api_error", "Internal server error"), "UPSTREAM_ERROR", True),
    "503": (503, {}, "UPSTREAM_UNAVAILABLE", True),
    "529": (529, error_body("overloaded_error", "Overloaded"), "OVERLOADED", True),
    "timeout": (None, {}, "UPSTREAM_TIMEOUT", True),
    "refused": (200, {}, "CONNECTION_REFUSED", True),
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("call", [call_openai, call_anthropic, call_httpx, call_requests])
def test_an_error_arrives_with_the_catalogs_code(call, case, client, gateway, service, provider):
    status, body, code, counts_as_failed = CASES[case]
    provider.answer(status, body, {"Retry-After": "40"} if case == "rate limit" else {})
    url = f"http://127.0.0.1:{free_port()}" if case == "refused" else provider.url

    with pytest.raises(Exception) as raised, client.guard("provider", scope="acme"):
        call(url, 0.1 if case == "timeout" else 10)

    [condition] = eventually(lambda: gateway.conditions(service))
    sample = condition["sample"]
    assert condition["code"] == code, sample["message"]
    assert (condition["dependency"], condition["scope"], condition["environment"]) == ("provider", "acme", "production")
    assert (result_of(describe(raised.value)) is CallResult.UNAVAILABLE) == counts_as_failed
    if case == "rate limit":
        assert (sample["httpStatus"], sample["retry"]["after"]) == (429, "40s")


@pytest.mark.parametrize("call", [call_openai, call_anthropic, call_httpx, call_requests])
def test_a_server_that_hangs_up_is_an_outage(call, client, gateway, service, provider):
    provider.answer(0)
    with pytest.raises(Exception) as raised, client.guard("provider"):
        call(provider.url, 10)

    [condition] = eventually(lambda: gateway.conditions(service))
    assert (condition["category"], condition["tier"]) == ("CATEGORY_NETWORK", "TIER_B")
    assert result_of(describe(raised.value)) is CallResult.UNAVAILABLE
