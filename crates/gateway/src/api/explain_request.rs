//! `ExplainRequest` as protobuf and as JSON, with its failure left encoded for `service` to read.

use bytes::Bytes;
use prost::Message;
use serde_json::value::RawValue;

use crate::{bus::PROTOBUF, service::explain::ExplainCall};

#[derive(Clone, Message)]
pub(super) struct ProtobufExplainRequest {
    #[prost(string, tag = "1")]
    lane: String,
    #[prost(string, tag = "2")]
    id: String,
    #[prost(bytes = "bytes", optional, tag = "3")]
    failure: Option<Bytes>,
    #[prost(bool, tag = "4")]
    reported: bool,
}

#[derive(Default, serde::Deserialize)]
#[serde(default)]
pub(super) struct JsonExplainRequest {
    pub lane: String,
    id: String,
    failure: Option<Box<RawValue>>,
    reported: bool,
}

impl From<ProtobufExplainRequest> for ExplainCall {
    fn from(request: ProtobufExplainRequest) -> Self {
        // A failure is the first field of a record, and a record is the first field of a batch.
        let record = request.failure.map(as_first_field);
        let batch = record.map(as_first_field);
        Self {
            lane: request.lane,
            id: request.id,
            failure: batch,
            content_type: PROTOBUF,
            reported: request.reported,
        }
    }
}

impl From<JsonExplainRequest> for ExplainCall {
    fn from(request: JsonExplainRequest) -> Self {
        Self {
            lane: request.lane,
            id: request.id,
            failure: request.failure.map(|json| json.get().to_owned().into()),
            content_type: "application/json",
            reported: request.reported,
        }
    }
}

/// A message that has nothing but `inner`, as its field 1.
fn as_first_field(inner: Bytes) -> Bytes {
    let mut outer = Vec::new();
    prost::encoding::bytes::encode(1, &inner, &mut outer);
    outer.into()
}
