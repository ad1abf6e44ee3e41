"""Scopes, and the names of services and processes."""

import os
import re
import socket

SERVICE_BYTES_MAX = 128


def check_service(service: str) -> None:
    """Refuses a name that the gateway would change, since its conditions would then not be found."""
    if len(service.encode()) > SERVICE_BYTES_MAX or not re.fullmatch(r"[\w/:@-]+(\.[\w/:@-]+)*", service):
        raise ValueError(
            f"{service!r} cannot name a service: use up to {SERVICE_BYTES_MAX} letters, digits and - _ / : @, "
            "with single dots between them"
        )


def tidy_scope(scope: object) -> str:
    """The scope as the gateway spells it. A tenant's id may well be a number or a UUID, and None is everyone."""
    if scope is None:
        return ""
    text = str(scope)
    if "/" not in text:
        return text.strip()
    parts = (part.strip() for part in text.split("/"))
    return "/".join(part for part in parts if part)


def at_and_above(scope: str) -> list[str]:
    """For `acme/chat7`: itself, `acme`, and the whole service."""
    scopes = [scope]
    while scope:
        scope = scope.rpartition("/")[0]
        scopes.append(scope)
    return scopes


def shared_scope(one: str, other: str) -> str:
    """The closest scope that covers both."""
    above_other = at_and_above(other)
    return next(scope for scope in at_and_above(one) if scope in above_other)


def instance() -> str:
    """A name for this process among the replicas of its service."""
    host = os.environ.get("HOSTNAME") or socket.gethostname()
    return os.environ.get("FAULTGATE_INSTANCE") or f"{host}:{os.getpid()}"
