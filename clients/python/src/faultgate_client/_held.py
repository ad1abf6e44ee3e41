"""What a guard raises in place of a call."""

from datetime import datetime

from ._messages import Action


class Held(Exception):
    """The call was not made, because the dependency is known to be failing.

    Attributes:
        code: Why, such as `CIRCUIT_OPEN`, `RATE_LIMITED` or `QUOTA_EXHAUSTED`. Safe to branch on.
        dependency: What would have been called.
        until: When calls are expected to pass again, by this machine's clock. None if nobody knows.
        actions: What to offer the person affected, the primary one first.
        user_message: What to tell that person. It may be empty.
        condition_id: The gateway's condition. Empty if the client's own breaker held the call.
    """

    def __init__(
        self,
        code: str,
        dependency: str,
        until: datetime | None = None,
        actions: tuple[Action, ...] = (),
        user_message: str = "",
        condition_id: str = "",
    ) -> None:
        # With every argument in `args` it can be pickled, as it is on its way out of a process pool.
        super().__init__(code, dependency, until, actions, user_message, condition_id)
        self.code = code
        self.dependency = dependency
        self.until = until
        self.actions = actions
        self.user_message = user_message
        self.condition_id = condition_id

    def __str__(self) -> str:
        until = f" until {self.until.isoformat(timespec='seconds')}" if self.until else ""
        return f"calls to {self.dependency} are held{until}: {self.code}"
