//! The fields of a `PublishRequest` that lie around its records.

use bytes::Bytes;
use faultgate_core::ingest;
use prost::Message;
use serde::{Deserialize, de::IgnoredAny};

/// Where a request's records go. An empty field is one that the request leaves open.
#[derive(Clone, Default)]
pub(crate) struct Destination {
    pub lane: String,
    /// Wins over the service in each record.
    pub service: String,
    /// Makes a retry count once.
    pub id: String,
}

impl Destination {
    /// What an HTTP body says beside its `records`. Only a batch says anything: the `id` of a bare failure is its own.
    pub(crate) fn in_body(body: &[u8], content_type: Option<&str>) -> Self {
        #[derive(Deserialize)]
        struct JsonBatch {
            #[serde(rename = "records")]
            _records: IgnoredAny,
            #[serde(default)]
            lane: String,
            #[serde(default)]
            service: String,
            #[serde(default)]
            id: String,
        }
        let text = ingest::json_text(body, content_type).unwrap_or_default();
        match serde_json::from_str(&text) {
            // serde would also fill a struct from an array.
            Ok(JsonBatch { lane, service, id, .. }) if text.trim_start().starts_with('{') => Self { lane, service, id },
            _ => Self::default(),
        }
    }
}

/// A `PublishRequest` whose records are still encoded. Decoding them blindly would let one bad
/// record fail the call, and a megabyte of empty ones take hundreds.
#[derive(Clone, Message)]
pub(crate) struct Envelope {
    #[prost(bytes = "bytes", repeated, tag = "1")]
    pub records: Vec<Bytes>,
    #[prost(string, tag = "2")]
    pub lane: String,
    #[prost(string, tag = "3")]
    pub service: String,
    #[prost(string, tag = "4")]
    pub id: String,
}

impl Envelope {
    pub(crate) fn into_parts(self) -> (Destination, Vec<Bytes>) {
        let Self {
            records,
            lane,
            service,
            id,
        } = self;
        (Destination { lane, service, id }, records)
    }
}
