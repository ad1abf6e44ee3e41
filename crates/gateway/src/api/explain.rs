//! The report on a condition, or on a failure in the request.

use bytes::Bytes;
use faultgate_core::{
    explain::{
        history::{self, Subject},
        report,
    },
    feed::access::Right,
    ingest,
};
use faultgate_proto::{
    journal::control::Command,
    v1::{ExplainResponse, record::Kind},
};
use prost::Message;
use serde_json::value::RawValue;
use tonic::Status;

use super::{Gateway, message_id, read, send, visible};
use crate::{auth::Caller, bus::PROTOBUF};

/// An `ExplainRequest` whose failure is still encoded, so that it is read as a published one is.
#[derive(Clone, Message)]
pub(super) struct Request {
    #[prost(string, tag = "1")]
    lane: String,
    #[prost(string, tag = "2")]
    id: String,
    #[prost(bytes = "bytes", optional, tag = "3")]
    failure: Option<Bytes>,
    #[prost(bool, tag = "4")]
    reported: bool,
}

/// The same as JSON.
#[derive(Default, serde::Deserialize)]
#[serde(default)]
pub(super) struct JsonRequest {
    pub lane: String,
    id: String,
    failure: Option<Box<RawValue>>,
    reported: bool,
}

impl Gateway {
    pub(super) async fn explain_json(&self, caller: &Caller, request: JsonRequest) -> Result<ExplainResponse, Status> {
        let JsonRequest {
            lane,
            id,
            failure,
            reported,
        } = request;
        let failure = failure.map(|json| json.get().to_owned().into());
        self.answer(
            caller,
            Request {
                lane,
                id,
                failure,
                reported,
            },
            "application/json",
        )
        .await
    }

    pub(super) async fn explain(&self, caller: &Caller, request: Request) -> Result<ExplainResponse, Status> {
        // A failure is the first field of a record, as a record is of a batch.
        let wrap = |inner: Bytes| {
            let mut outer = Vec::new();
            prost::encoding::bytes::encode(1, &inner, &mut outer);
            Bytes::from(outer)
        };
        self.answer(
            caller,
            Request {
                failure: request.failure.map(wrap).map(wrap),
                ..request
            },
            PROTOBUF,
        )
        .await
    }

    async fn answer(&self, caller: &Caller, request: Request, content_type: &str) -> Result<ExplainResponse, Status> {
        let grant = caller.needs(Right::Subscribe)?;
        let lane = self.lane(grant, &request.lane)?;
        let policy = std::sync::Arc::clone(&self.policy.borrow());
        let unclear = || Status::invalid_argument("give either a condition's `id` or one `failure` to explain");
        let (subject, draft, reported) = match (&*request.id, &request.failure) {
            (id, None) if !id.is_empty() => {
                let mut condition = visible(lane, grant, id).await?;
                let (subject, own) = (
                    Subject::of_condition(&policy.triage, &condition),
                    grant.owns(&condition),
                );
                grant.show(&mut condition);
                let mut draft = report::draft(&policy, &condition.sample.unwrap_or_default());
                draft.why.get_or_insert_default().tier = condition.tier;
                (subject, draft, own)
            }
            ("", Some(payload)) => {
                let records = ingest::records(payload, Some(content_type));
                let records = records.map_err(|error| Status::out_of_range(error.to_string()))?;
                let [mut record] = records.try_into().map_err(|_| unclear())?;
                let service = grant.claim(&mut record, "").map_err(Status::permission_denied)?;
                let Some(Kind::Failure(mut failure)) = record.kind else {
                    return Err(unclear());
                };
                failure.service = service;
                (
                    Subject::of_failure(&policy.triage, &failure),
                    report::draft(&policy, &failure),
                    request.reported,
                )
            }
            _ => return Err(unclear()),
        };
        let known = read(lane, |state| Ok(history::excerpt(state, &subject))).await?;
        let (report, shown) = history::recall(&known, &subject, grant, draft);

        let may_record = grant.can.contains(&Right::Publish) || grant.can.contains(&Right::Act);
        // The report is worth having even if the bus is down.
        let recorded =
            reported && may_record && send(lane, Command::Suggest(shown), &message_id::random()).await.is_ok();
        Ok(ExplainResponse {
            report: Some(report),
            recorded,
        })
    }
}
