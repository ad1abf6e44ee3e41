//! Decodes an export. JSON is first rewritten as protobuf, so both pass the same guard and give the same result.

mod json;
mod scalars;
mod schema;
#[cfg(test)]
mod tests;
mod weight;

use opentelemetry_proto::tonic::collector::{logs::v1::ExportLogsServiceRequest, trace::v1::ExportTraceServiceRequest};
use prost::Message;

use super::refused::Refused;

/// How an export is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    /// As over gRPC.
    Protobuf,
    /// OTLP's own JSON, which writes ids in hex.
    Json,
}

/// The request of a signal that is read.
pub(super) trait Export: Message + Default {
    const FIELDS: &'static [schema::Field];
}

impl Export for ExportLogsServiceRequest {
    const FIELDS: &'static [schema::Field] = &schema::LOGS;
}

impl Export for ExportTraceServiceRequest {
    const FIELDS: &'static [schema::Field] = &schema::TRACES;
}

pub(super) fn message<T: Export>(body: &[u8], encoding: Encoding) -> Result<T, Refused> {
    let (protobuf, format) = match encoding {
        Encoding::Protobuf => (body, "protobuf"),
        Encoding::Json => (&json::to_protobuf(body, T::FIELDS)?[..], "JSON"),
    };
    weight::check(protobuf, T::FIELDS)?;
    T::decode(protobuf).map_err(|error| Refused::malformed(format, error))
}
