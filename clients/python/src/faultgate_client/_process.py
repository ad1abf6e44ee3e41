"""Threads, forks and the exit of the process."""

import atexit
import multiprocessing
import multiprocessing.util
import os
import threading
import time
from collections.abc import Callable
from weakref import WeakSet

# All clients together delay the exit by this many seconds at most.
FLUSH_AT_EXIT = 2.0


class Member:
    """What has state that must be kept whole through a fork, or sent before the exit. See `register`."""

    def _before_fork(self) -> None:
        pass

    def _after_fork_in_parent(self) -> None:
        pass

    def _after_fork_in_child(self) -> None:
        pass

    def _before_exit(self, timeout: float) -> None:
        pass


_members: WeakSet[Member] = WeakSet()
# Held through a fork, so that the same members are told of its start and of its end.
_members_lock = threading.RLock()
_forking: list[Member] = []
# The worker process in which the flush at exit has been arranged.
_arranged_in = 0


def register(member: Member) -> None:
    with _members_lock:
        _members.add(member)


def start_thread(name: str, run: Callable[[], object]) -> bool:
    """The thread never keeps the process alive. False if the system has none to give, or Python is shutting down."""
    _arrange_flush_in_worker()
    try:
        threading.Thread(target=run, name=f"faultgate-{name}", daemon=True).start()
    except RuntimeError:
        return False
    return True


def _arrange_flush_in_worker() -> None:
    """A worker of `multiprocessing` exits without running `atexit`, and forgets the finalizers of its parent."""
    global _arranged_in
    if multiprocessing.parent_process() is not None and _arranged_in != os.getpid():
        _arranged_in = os.getpid()
        atexit.unregister(_flush_all)
        multiprocessing.util.Finalize(None, _flush_all, exitpriority=0)


def _flush_all() -> None:
    deadline = time.monotonic() + FLUSH_AT_EXIT
    with _members_lock:
        members = list(_members)
    for member in members:
        member._before_exit(max(deadline - time.monotonic(), 0))


def _before_fork() -> None:
    _members_lock.acquire()
    _forking[:] = _members
    for member in _forking:
        member._before_fork()


def _after_fork_in_parent() -> None:
    while _forking:
        _forking.pop()._after_fork_in_parent()
    _members_lock.release()


def _after_fork_in_child() -> None:
    global _members_lock
    _members_lock = threading.RLock()
    while _forking:
        _forking.pop()._after_fork_in_child()


atexit.register(_flush_all)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork_in_parent, after_in_child=_after_fork_in_child)
