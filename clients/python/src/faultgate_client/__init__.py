"""Report failures to faultgate, and guard calls with a circuit breaker that a whole fleet shares."""

from ._client import Client
from ._fallback import Served
from ._gateway import GatewayError
from ._guard import Guard
from ._heartbeat import Heartbeat
from ._held import Held
from ._messages import Action, Condition, Notice, RelayedAction, Status
from ._operation import Operation
from ._queue import Stats
from ._subscriber import Subscriber

__all__ = [
    "Action",
    "Client",
    "Condition",
    "GatewayError",
    "Guard",
    "Heartbeat",
    "Held",
    "Notice",
    "Operation",
    "RelayedAction",
    "Served",
    "Stats",
    "Status",
    "Subscriber",
]
