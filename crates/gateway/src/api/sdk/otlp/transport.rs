//! OTLP's three ways of carrying a request and its answer.
//!
//! gRPC is framed here rather than by tonic, whose codes for a large message make exporters retry it.

use axum::{
    Json,
    body::Body,
    extract::Request,
    http::{
        HeaderMap, HeaderValue,
        header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE},
    },
    response::{AppendHeaders, IntoResponse, Response},
};
use bytes::Bytes;
use faultgate_core::{
    ingest::otlp::{Encoding, Signal},
    model::units::Size,
};
use http_body_util::{BodyExt, Full};
use opentelemetry_proto::tonic::collector::logs::v1::{ExportLogsPartialSuccess, ExportLogsServiceResponse};
use prost::Message;
use serde_json::{Value, json};
use tonic::{Code, Status};

use crate::{
    api::{
        refusal::{self, header},
        sdk::body,
    },
    ingest::Refusals,
};

const PROTOBUF: &str = "application/x-protobuf";
/// A flag for compression, and the length.
const GRPC_PREFIX_BYTES: usize = 5;

#[derive(Clone, Copy, PartialEq)]
pub(in crate::api) enum Transport {
    Grpc,
    Protobuf,
    Json,
}

/// `google.rpc.Status`, without its details.
#[derive(Message, serde::Serialize)]
struct RpcStatus {
    #[prost(int32, tag = "1")]
    code: i32,
    #[prost(string, tag = "2")]
    message: String,
}

impl Transport {
    pub(in crate::api) fn of(headers: &HeaderMap) -> Self {
        match header(headers, "content-type").unwrap_or_default().to_ascii_lowercase() {
            _ if refusal::is_grpc(headers) => Self::Grpc,
            kind if kind.contains("protobuf") => Self::Protobuf,
            _ => Self::Json,
        }
    }

    pub(super) fn encoding(self) -> Encoding {
        match self {
            Self::Grpc | Self::Protobuf => Encoding::Protobuf,
            Self::Json => Encoding::Json,
        }
    }

    /// The request's message, unpacked.
    pub(super) async fn read(self, request: Request, limit: Size) -> Result<Bytes, Status> {
        let (head, body) = request.into_parts();
        let body = body::read(body, limit).await?;
        if self != Self::Grpc {
            return body::unpack(body, header(&head.headers, "content-encoding"), limit);
        }
        match body.split_first_chunk::<GRPC_PREFIX_BYTES>() {
            Some((&[packed @ (0 | 1), ref length @ ..], rest))
                if u32::from_be_bytes(*length) as usize == rest.len() =>
            {
                let encoding = header(&head.headers, "grpc-encoding").filter(|_| packed == 1);
                body::unpack(body.slice(GRPC_PREFIX_BYTES..), encoding, limit)
            }
            _ => Err(Status::invalid_argument("the body is not one gRPC message")),
        }
    }

    /// Answers with success, which is partial if some failures were refused. Exporters retry neither.
    pub(super) fn accept(self, signal: Signal, refusals: Option<Refusals>) -> Response {
        match self {
            Self::Grpc => {
                let message = success_as_protobuf(refusals);
                let length = (message.len() as u32).to_be_bytes();
                let uncompressed = [0];
                let body = Full::new(Bytes::from([&uncompressed[..], &length, &message].concat()));
                let trailers = HeaderMap::from_iter([(Status::GRPC_STATUS, HeaderValue::from(0))]);
                let body = Body::new(body.with_trailers(std::future::ready(Some(Ok(trailers)))));
                ([(CONTENT_TYPE, "application/grpc")], body).into_response()
            }
            Self::Protobuf => ([(CONTENT_TYPE, PROTOBUF)], success_as_protobuf(refusals)).into_response(),
            Self::Json => Json(success_as_json(signal, refusals)).into_response(),
        }
    }

    pub(in crate::api) fn refuse(self, status: Status) -> Response {
        // Exporters take OUT_OF_RANGE for a passing trouble.
        let code = if status.code() == Code::OutOfRange {
            Code::InvalidArgument
        } else {
            status.code()
        };
        let advice = AppendHeaders(match code {
            Code::Unauthenticated => Some((WWW_AUTHENTICATE, "Bearer")),
            Code::Unavailable => Some((RETRY_AFTER, "2")),
            _ => None,
        });
        let http = refusal::http_status(status.code());
        let body = RpcStatus {
            code: code.into(),
            message: status.message().into(),
        };
        match self {
            Self::Grpc => Status::new(code, body.message).into_http(),
            Self::Protobuf => (http, advice, [(CONTENT_TYPE, PROTOBUF)], body.encode_to_vec()).into_response(),
            Self::Json => (http, advice, Json(body)).into_response(),
        }
    }
}

/// Every signal's response has the same field numbers, so the one for logs serves for all. Full success is empty.
fn success_as_protobuf(refusals: Option<Refusals>) -> Vec<u8> {
    let partial_success = refusals.map(|refusals| ExportLogsPartialSuccess {
        rejected_log_records: refusals.records.into(),
        error_message: refusals.first_reason.to_string(),
    });
    ExportLogsServiceResponse { partial_success }.encode_to_vec()
}

fn success_as_json(signal: Signal, refusals: Option<Refusals>) -> Value {
    let Some(refusals) = refusals else {
        return json!({});
    };
    let rejected = match signal {
        Signal::Logs => "rejectedLogRecords",
        Signal::Traces => "rejectedSpans",
        Signal::Metrics => "rejectedDataPoints",
    };
    // OTLP's JSON writes a 64-bit number as a string.
    json!({ "partialSuccess": { rejected: refusals.records.to_string(), "errorMessage": refusals.first_reason.to_string() } })
}
