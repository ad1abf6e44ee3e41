//! The door for records that come by gRPC or HTTP. They take the same way as those from NATS.

use std::{collections::BTreeMap, time::Duration};

use bytes::Bytes;
use faultgate_core::{
    access::{Grant, Right},
    decode,
};
use faultgate_proto::v1::{PublishResponse, Record, record::Kind};
use prost::Message;
use tokio::time::{Instant, sleep};
use tonic::Status;

use super::Gateway;
use crate::{
    auth::Caller,
    bus::{Appended, BusError, Guard},
    lane::Lane,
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

impl Gateway {
    pub(super) async fn publish(
        &self,
        caller: &Caller,
        to: &Envelope,
        body: &[u8],
        content_type: Option<&str>,
    ) -> Result<PublishResponse, Status> {
        let grant = caller.needs(Right::Publish)?;
        let lane = self.lane(grant, &to.lane)?;
        let records = decode::records(body, content_type).map_err(|error| Status::out_of_range(error.to_string()))?;
        let flawed = records.iter().filter(|record| record.flaw != 0).count() as u32;
        let mut response = PublishResponse { accepted: records.len() as u32, flawed, duplicate: true };
        for Prepared { subject, payload, id, .. } in self.prepare(grant, lane, to, records)? {
            response.duplicate &= store(lane, &subject, payload, &id).await?.duplicate;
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
    ) -> Result<Vec<Prepared>, Status> {
        // The subject names the service, so each service gets messages of its own.
        let mut batches = BTreeMap::<String, Vec<(Vec<u8>, u64)>>::new();
        let policy = std::sync::Arc::clone(&self.policy.borrow());
        for mut record in records {
            policy.triage.redact_record(&mut record);
            // Masks can lengthen a record past the limit, for which the owner would refuse its whole batch.
            if let Some(Kind::Failure(failure)) = &mut record.kind
                && failure.encoded_len() + 16 > decode::RECORD_BYTES_MAX
            {
                policy.triage.sanitize(failure);
            }
            let service = grant.claim(&mut record, &to.service).map_err(Status::permission_denied)?;
            let messages = batches.entry(service).or_default();
            match messages.last_mut().filter(|(last, _)| last.len() < MESSAGE_BYTES) {
                Some((last, records)) => {
                    prost::encoding::message::encode(1, &record, last);
                    *records += 1;
                }
                None => messages.push((faultgate_proto::v1::RecordBatch { records: vec![record] }.encode_to_vec(), 1)),
            }
        }
        let mut prepared = Vec::new();
        for (service, messages) in batches {
            // A tenant's ids are its own, or it could make another's request pass for a duplicate.
            let tenant = (!grant.scope.is_empty())
                .then(|| format!("{service}#{:x}", xxhash_rust::xxh3::xxh3_128(grant.scope.as_bytes())));
            let id = message_id(tenant.as_deref().unwrap_or(&service), &to.id);
            for (part, (payload, records)) in messages.into_iter().enumerate() {
                let id = if part == 0 { id.clone() } else { format!("{id}:part{part}") };
                prepared.push(Prepared {
                    subject: lane.bus.layout.records(&service),
                    payload: payload.into(),
                    id,
                    records,
                });
            }
        }
        Ok(prepared)
    }
}

/// The id under which the input stream remembers a request. Without the caller's own, a random one
/// still makes our retries safe.
pub(super) fn message_id(owner: &str, given: &str) -> String {
    match given {
        "" => format!("{owner}:{:032x}", fastrand::u128(..)),
        _ if given.len() <= 128 && given.bytes().all(|byte| byte.is_ascii_graphic()) => format!("{owner}:{given}"),
        _ => format!("{owner}:{:032x}", xxhash_rust::xxh3::xxh3_128(given.as_bytes())),
    }
}

pub(super) async fn store(lane: &Lane, subject: &str, payload: Bytes, id: &str) -> Result<Appended, Status> {
    let (started, mut retried) = (Instant::now(), false);
    loop {
        match lane.bus.input.append(subject, payload.clone(), Guard::Id(id)).await {
            // After a retry, the duplicate may be of our own first try.
            Ok(stored) => return Ok(Appended { duplicate: stored.duplicate && !retried, ..stored }),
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
