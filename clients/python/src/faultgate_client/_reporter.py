"""Turns what happened into records, and queues them. Nothing here waits for the network or raises."""

from ._failure import describe, mark_reported
from ._messages import Json
from ._sender import Sender


class Reporter:
    def __init__(self, sender: Sender, environment: str) -> None:
        self.sender = sender
        self.environment = environment

    def failure(self, failure: Json) -> None:
        self.sender.push("failure", {"environment": self.environment, **failure})

    def outcome(self, kind: str, outcome: Json) -> None:
        self.sender.push("outcome", {"kind": f"OUTCOME_KIND_{kind}", "environment": self.environment, **outcome})


def failure_of(error: object, unrelated: BaseException | None = None) -> Json:
    """The failure to report for an exception, which is marked as reported, or for a text."""
    try:
        if not isinstance(error, BaseException):
            return {"message": str(error)}
        mark_reported(error)
        return describe(error, unrelated)
    except Exception:
        return {"message": type(error).__name__, "error_type": type(error).__name__}
