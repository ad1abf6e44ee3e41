"""Follows the feed across reconnects, and keeps the standing conditions: subscriber.py HOST:PORT"""

import os
import random
import sys
import time

import grpc

from faultgate.v1 import conditions_pb2 as pb
from faultgate.v1 import gateway_pb2, gateway_pb2_grpc

# A gateway without tokens ignores it.
METADATA = (("authorization", "Bearer " + os.environ.get("FAULTGATE_TOKEN", "none")),)
# Waiting cures anything else.
REFUSALS = {"INVALID_ARGUMENT", "NOT_FOUND", "PERMISSION_DENIED", "UNAUTHENTICATED", "UNIMPLEMENTED"}


def apply(notice: pb.Notice, standing: dict[str, pb.Condition]) -> None:
    condition = notice.condition
    if condition.standing and notice.kind != pb.NOTICE_KIND_ENDED:
        standing[condition.id] = condition
    else:
        standing.pop(condition.id, None)
    kind, tier = pb.NoticeKind.Name(notice.kind), pb.Tier.Name(condition.tier)
    print(f"{kind} {condition.service} {condition.code} {tier} count={notice.count} standing={len(standing)}")


def main(address: str) -> None:
    # Without keepalive, a gateway that vanishes would leave the call open for ever.
    channel = grpc.insecure_channel(address, options=[("grpc.keepalive_time_ms", 10_000)])
    gateway = gateway_pb2_grpc.GatewayServiceStub(channel)
    standing: dict[str, pb.Condition] = {}
    cursor = ""
    while True:
        chunks: list[pb.Condition] = []
        try:
            for response in gateway.Subscribe(gateway_pb2.SubscribeRequest(cursor=cursor), metadata=METADATA):
                cursor = response.cursor or cursor
                chunks.extend(response.snapshot.conditions)
                if response.snapshot.last:
                    standing, chunks = {condition.id: condition for condition in chunks}, []
                    print(f"snapshot standing={len(standing)}")
                if response.HasField("gap"):
                    chunks = []
                    print(f"gap {response.gap.message}")
                for notice in response.update.notices:
                    apply(notice, standing)
                sys.stdout.flush()
        except grpc.RpcError as error:
            if error.code().name in REFUSALS:
                raise
            print(f"reconnecting: {error.details()}", file=sys.stderr)
        time.sleep(random.uniform(0.5, 1))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
