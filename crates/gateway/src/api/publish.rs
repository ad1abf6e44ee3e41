//! The door for records that come by gRPC or HTTP. They take the same way as those from NATS.

use std::{collections::BTreeMap, time::Duration};

use bytes::Bytes;
use faultgate_core::{
    feed::access::{Grant, Right},
    ingest,
};
use faultgate_proto::v1::{PublishResponse, Record, record::Kind};
use prost::Message;
use tokio::time::{Instant, sleep};
use tonic::Status;

use super::{Gateway, message_id};
use crate::{
    auth::Caller,
    bus::{Appended, BusError, Guard},
    lanes::Lane,
    telemetry,
};

/// A batch is split into messages of about this size, so that one more record still fits in NATS's 1 MiB.
const MESSAGE_BYTES: usize = 512 << 10;
/// How long a publish keeps trying before the caller is told to.
const STORE_PATIENCE: Duration = Duration::from_secs(3);

/// A `PublishRequest` whose records are still encoded. Decoding them blindly would let one bad
/// record fail the call, and a megabyte of empty ones take hundreds.
#[derive(Clone, Message, serde::Deserialize)]
#[serde(default)]
pub(super) struct Envelope {
    #[prost(bytes = "bytes", repeated, tag = "1")]
    #[serde(skip)]
    pub records: Vec<Bytes>,
    #[prost(string, tag = "2")]
    pub lane: String,
    #[prost(string, tag = "3")]
    pub service: String,
    #[prost(string, tag = "4")]
    pub id: String,
}

/// One message for the input stream.
pub(super) struct Prepared {
    pub subject: String,
    pub payload: Bytes,
    pub id: String,
    pub records: u64,
}

/// What is made of a request's records: messages of those that the token allows, and a count of the others.
#[derive(Default)]
pub(super) struct Batch {
    pub messages: Vec<Prepared>,
    /// How many records in the messages have a flaw.
    pub flawed: u32,
    pub refused: Refused,
}

/// The records of a request that lie outside the token's grant.
#[derive(Default)]
pub(super) struct Refused {
    pub records: u32,
    pub first_reason: String,
}

impl Refused {
    fn add(&mut self, records: u32, reason: String) {
        if self.records == 0 {
            self.first_reason = reason;
        }
        self.records += records;
    }
}

impl Batch {
    /// Adds more of the same request.
    pub(super) fn append(&mut self, other: Self) {
        self.messages.extend(other.messages);
        self.flawed += other.flawed;
        self.refused.add(other.refused.records, other.refused.first_reason);
    }

    /// Refuses the whole request if the token allows none of its records.
    pub(super) fn unless_all_refused(self) -> Result<Self, Status> {
        if self.messages.is_empty() && self.refused.records > 0 {
            return Err(Status::permission_denied(self.refused.first_reason));
        }
        Ok(self)
    }
}

impl Gateway {
    pub(super) async fn publish(
        &self,
        caller: &Caller,
        to: &Envelope,
        body: &[u8],
        content_type: Option<&str>,
    ) -> Result<PublishResponse, Status> {
        let grant = caller.needs(Right::Publish).map_err(crate::service::CallError::from)?;
        let lane = self.lane(grant, &to.lane)?;
        let is_named = !to.service.is_empty() || grant.services.len() == 1;
        let service_from = if is_named {
            ingest::ServiceFrom::Sender
        } else {
            ingest::ServiceFrom::Record
        };
        let records = ingest::records_with(body, content_type, service_from)
            .map_err(|error| Status::out_of_range(error.to_string()))?;
        let batch = self.prepare(grant, lane, to, records).unless_all_refused()?;
        let mut response = PublishResponse {
            accepted: 0,
            flawed: batch.flawed,
            duplicate: true,
            refused: batch.refused.records,
            first_refusal: batch.refused.first_reason,
        };
        for Prepared {
            subject,
            payload,
            id,
            records,
        } in batch.messages
        {
            response.duplicate &= store(lane, &subject, payload, &id).await?.duplicate;
            response.accepted += records as u32;
        }
        Ok(response)
    }

    /// Redacts records, holds them to the grant, and packs them into messages.
    pub(super) fn prepare(
        &self,
        grant: &Grant,
        lane: &Lane,
        to: &Envelope,
        records: impl IntoIterator<Item = Record>,
    ) -> Batch {
        let mut batch = Batch::default();
        // The subject names the service, so each service gets messages of its own.
        let mut by_service = BTreeMap::<String, Vec<(Vec<u8>, u64)>>::new();
        let policy = std::sync::Arc::clone(&self.policy.borrow());
        for mut record in records {
            policy.triage.redact_record(&mut record);
            // Masks can lengthen a record past the limit, for which the owner would refuse its whole batch.
            if let Some(Kind::Failure(failure)) = &mut record.kind
                && failure.encoded_len() + 16 > ingest::RECORD_BYTES_MAX
            {
                policy.triage.sanitize(failure);
            }
            let service = match grant.claim(&mut record, &to.service) {
                Ok(service) => service,
                Err(reason) => {
                    batch.refused.add(1, reason.to_string());
                    continue;
                }
            };
            batch.flawed += u32::from(record.flaw != 0);
            let messages = by_service.entry(service).or_default();
            match messages.last_mut().filter(|(last, _)| last.len() < MESSAGE_BYTES) {
                Some((last, records)) => {
                    prost::encoding::message::encode(1, &record, last);
                    *records += 1;
                }
                None => messages.push((
                    faultgate_proto::v1::RecordBatch { records: vec![record] }.encode_to_vec(),
                    1,
                )),
            }
        }
        for (service, messages) in by_service {
            let id = message_id::of_records(&service, &grant.scope, &to.id);
            for (part, (payload, records)) in messages.into_iter().enumerate() {
                batch.messages.push(Prepared {
                    subject: lane.bus.layout.records(&service),
                    payload: payload.into(),
                    id: message_id::of_part(&id, part),
                    records,
                });
            }
        }
        if batch.refused.records > 0 {
            telemetry::count_refused_records(lane.name(), batch.refused.records);
        }
        batch
    }
}

pub(crate) async fn store(lane: &Lane, subject: &str, payload: Bytes, id: &str) -> Result<Appended, Status> {
    let (started, mut retried) = (Instant::now(), false);
    loop {
        match lane.bus.input.append(subject, payload.clone(), Guard::Id(id)).await {
            // After a retry, the duplicate may be of our own first try.
            Ok(stored) => {
                return Ok(Appended {
                    duplicate: stored.duplicate && !retried,
                    ..stored
                });
            }
            Err(BusError::TooLarge(cause)) => return Err(Status::out_of_range(cause)),
            Err(error) if started.elapsed() >= STORE_PATIENCE => {
                return Err(Status::unavailable(format!(
                    "not known to be stored (an `id` makes it safe to send again): {error}"
                )));
            }
            Err(_) => sleep(Duration::from_millis(100)).await,
        }
        retried = true;
    }
}
