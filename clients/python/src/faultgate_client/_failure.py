"""Makes a failure of an exception. Libraries are known by their attributes, so none of them is imported."""

import time
import traceback
from contextlib import suppress
from email.utils import parsedate_to_datetime

from ._held import Held
from ._messages import Json, write_duration

# A limit, because a chain of causes may be a cycle.
CAUSES_MAX = 16
FRAMES_MAX = 50
BODY_BYTES_MAX = 2048
RETRY_AFTER_MAX = 31 * 24 * 3600
# The attribute that tells outer guards, retries and log handlers when an exception was reported.
REPORTED_AT = "_faultgate_reported_at"


def describe(error: BaseException, unrelated: BaseException | None = None) -> Json:
    """The failure to report. `unrelated` was already being handled when the work began, so it is not a cause."""
    chain = causes(error, unrelated)
    failure: Json = {"error_type": _type_name(error), "message": _message(chain), "detail": _traceback(error)}
    for cause in chain:
        if status := _http_status(cause):
            failure["http_status"] = status
            body = _body(cause)
            if body:
                failure["message"] += f": {body}"
            wait = _retry_after(cause)
            if wait is not None:
                failure["retry"] = {"after": write_duration(wait)}
            break
    return failure


def causes(error: BaseException, unrelated: BaseException | None = None) -> list[BaseException]:
    """The error and what led to it, outermost first."""
    chain = [error]
    while len(chain) < CAUSES_MAX:
        cause = error.__cause__
        if cause is None and not error.__suppress_context__:
            cause = error.__context__
            # When a fallback fails, the primary's error is its context. That was another failure.
            if isinstance(cause, Held) or REPORTED_AT in getattr(cause, "__dict__", ()):
                break
        if cause is None:
            # An exception group, as from a task group, says nothing by itself.
            members = _attribute(error, "exceptions")
            cause = members[0] if isinstance(members, tuple) and members else None
        if not isinstance(cause, BaseException) or cause is unrelated or any(cause is seen for seen in chain):
            break
        chain.append(cause)
        error = cause
    return chain


def is_news(error: BaseException, since: float) -> bool:
    """False for a cancellation, a held call, and what was reported after the monotonic time `since`."""
    if not isinstance(error, Exception):
        return False
    for cause in causes(error):
        reported_at = vars(cause).get(REPORTED_AT)
        if isinstance(cause, Held) or (reported_at is not None and reported_at >= since):
            return False
    return True


def mark_reported(error: BaseException) -> None:
    vars(error)[REPORTED_AT] = time.monotonic()


def sdk_retries(error: BaseException) -> int:
    """How often the SDK that raised this had already tried again. Those of OpenAI and Anthropic say so."""
    for cause in causes(error):
        with suppress(ValueError):
            return int(_header(_attribute(cause, "request"), "x-stainless-retry-count"))
    return 0


def _message(chain: list[BaseException]) -> str:
    message = ""
    for error in chain:
        text = _text(error)
        # Many errors print their cause as well as keeping it. The class may say more: `ReadTimeout` has no text.
        part = _type_name(error) if text in message else f"{_type_name(error)}: {text}"
        message = f"{message}: {part}" if message else part
    return message


def _text(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return ""


def _type_name(error: BaseException) -> str:
    kind = type(error)
    if kind.__module__ in ("builtins", "__main__"):
        return kind.__name__
    return f"{kind.__module__}.{kind.__name__}"


def _traceback(error: BaseException) -> str:
    """Without the lines of source, which would have to be read from disk."""
    frames = list(traceback.walk_tb(error.__traceback__))[-FRAMES_MAX:]
    lines = [f'  File "{frame.f_code.co_filename}", line {line}, in {frame.f_code.co_name}' for frame, line in frames]
    return "\n".join(["Traceback (most recent call last):", *lines]) if lines else ""


def _http_status(error: BaseException) -> int:
    for holder in (error, _attribute(error, "response")):
        for name in ("status_code", "status"):
            status = _attribute(holder, name)
            if isinstance(status, int) and 400 <= status <= 599:
                return int(status)
    return 0


def _body(error: BaseException) -> str:
    """The errors of httpx and requests leave the body out, though only it tells a spent quota from a rate limit."""
    if _attribute(error, "body") is not None:
        return ""
    # The public `content` would read from the network if the response is streamed.
    content = _attribute(_attribute(error, "response"), "_content")
    return content[:BODY_BYTES_MAX].decode(errors="replace") if isinstance(content, bytes) else ""


def _retry_after(error: BaseException) -> float | None:
    for holder in (_attribute(error, "response"), error):
        for read in (_wait_in_milliseconds, _wait_in_seconds, _wait_until_date):
            with suppress(ValueError, OverflowError):
                seconds = read(holder)
                if seconds >= 0:
                    return min(seconds, RETRY_AFTER_MAX)
    return None


def _wait_in_milliseconds(response: object) -> float:
    return float(_header(response, "retry-after-ms")) / 1000


def _wait_in_seconds(response: object) -> float:
    return float(_header(response, "retry-after"))


def _wait_until_date(response: object) -> float:
    return parsedate_to_datetime(_header(response, "retry-after")).timestamp() - time.time()


def _header(message: object, name: str) -> str:
    items = _attribute(_attribute(message, "headers"), "items")
    if not callable(items):
        return ""
    return next((str(value) for key, value in items() if str(key).lower() == name), "")


def _attribute(holder: object, name: str) -> object:
    """None if it is missing, or is a property that raises, as httpx's `request` can."""
    try:
        return getattr(holder, name, None)
    except Exception:
        return None
