"""Reports a failed attempt and its recovery: producer.py SERVICE nats://HOST:PORT | HOST:PORT"""

import asyncio
import os
import sys
import uuid
from datetime import timedelta

import grpc
import nats

from faultgate.v1 import gateway_pb2, gateway_pb2_grpc
from faultgate.v1 import records_pb2 as pb

# A gateway without tokens ignores it.
METADATA = (("authorization", "Bearer " + os.environ.get("FAULTGATE_TOKEN", "none")),)


async def over_nats(url: str, service: str, batch: pb.RecordBatch, batch_id: str) -> None:
    message_id = service.replace(":", "%3A") + ":" + batch_id
    async with await nats.connect(url) as connection:
        # Unlike a plain publish, this returns only once the batch is stored.
        await connection.jetstream().publish(
            f"faultgate.default.records.{service}",
            batch.SerializeToString(),
            headers={"Content-Type": "application/protobuf", "Nats-Msg-Id": message_id},
        )


async def over_grpc(address: str, service: str, batch: pb.RecordBatch, batch_id: str) -> None:
    async with grpc.aio.insecure_channel(address) as channel:
        request = gateway_pb2.PublishRequest(service=service, id=batch_id, records=batch.records)
        gateway = gateway_pb2_grpc.GatewayServiceStub(channel)
        await gateway.Publish(request, timeout=5, metadata=METADATA, wait_for_ready=True)


async def main(service: str, target: str) -> None:
    publish = over_nats if target.startswith("nats://") else over_grpc
    operation = str(uuid.uuid4())

    failure = pb.Failure(
        code="UPSTREAM_TIMEOUT",
        message="the bank took over 5 s",
        scope="acme",
        correlation_id=operation,
        retry=pb.Retry(attempt=1, max_attempts=3, after=timedelta(milliseconds=300)),
    )
    batch, batch_id = pb.RecordBatch(records=[pb.Record(failure=failure)]), str(uuid.uuid4())
    await publish(target, service, batch, batch_id)
    # What to do when no answer comes: under the same id, it counts once.
    await publish(target, service, batch, batch_id)

    await asyncio.sleep(0.3)
    # Without ids or a code, an outcome would end everything in the scope.
    outcome = pb.Outcome(kind=pb.OUTCOME_KIND_RECOVERED, scope="acme", correlation_ids=[operation])
    await publish(target, service, pb.RecordBatch(records=[pb.Record(outcome=outcome)]), str(uuid.uuid4()))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    asyncio.run(main(sys.argv[1], sys.argv[2]))
