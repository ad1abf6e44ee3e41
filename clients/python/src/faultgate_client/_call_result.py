"""What a call says about the dependency that it went to.

Only the gateway has the classifier, so this goes by a few plain signs.
"""

import re
from enum import Enum, auto

from ._messages import Json

# How the standard library and common clients word a connection error or a timeout, in a text or a class's name.
UNAVAILABLE = re.compile(
    r"bad gateway|broken ?pipe|connect(ion)? ?(aborted|closed|error|refused|reset)|deadline[ _]exceeded"
    r"|econnrefused|econnreset|gaierror|no route to host|not connected|server error|timed out|timeout"
    r"|unavailable|unreachable|disconnected|closed (the )?connection|incomplete ?read|ssl\w*error"
    r"|could not (connect|translate host name)|can't connect|httpx\d*\.(read|write)error",
    re.IGNORECASE,
)
# A mistake in the caller's own code can name such a word, as in "unexpected keyword argument 'timeout'".
BUGS = ("AttributeError", "KeyError", "NameError", "TypeError")


class CallResult(Enum):
    WORKED = auto()
    # A connection error, a timeout, 408 or 5xx. Only these count as `failed`.
    UNAVAILABLE = auto()
    # The dependency answered that this one request is wrong, as with 404.
    BAD_REQUEST = auto()
    # Any other error, such as a rejected key. It may have opened a condition that only later successes can end.
    OTHER_ERROR = auto()


def result_of(failure: Json) -> CallResult:
    status = failure.get("http_status", 0)
    if status == 408 or status >= 500:
        return CallResult.UNAVAILABLE
    if status in (401, 402, 403, 429):
        return CallResult.OTHER_ERROR
    if status >= 400:
        return CallResult.BAD_REQUEST
    if failure.get("error_type") not in BUGS and UNAVAILABLE.search(failure.get("message", "")):
        return CallResult.UNAVAILABLE
    return CallResult.OTHER_ERROR
