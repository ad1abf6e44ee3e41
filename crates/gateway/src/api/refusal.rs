//! Says no in the caller's protocol.

use axum::{
    Json,
    http::{HeaderMap, StatusCode, header::WWW_AUTHENTICATE},
    response::{AppendHeaders, IntoResponse, Response},
};
use serde_json::json;
use tonic::{Code, Status};

/// A refused HTTP call, which is written like a `google.rpc.Status`.
pub(super) struct Refusal(Status);

impl From<Status> for Refusal {
    fn from(status: Status) -> Self {
        Self(status)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let status = match self.0.code() {
            Code::InvalidArgument => StatusCode::BAD_REQUEST,
            Code::Unauthenticated => StatusCode::UNAUTHORIZED,
            Code::PermissionDenied => StatusCode::FORBIDDEN,
            Code::NotFound | Code::Unimplemented => StatusCode::NOT_FOUND,
            Code::DeadlineExceeded => StatusCode::REQUEST_TIMEOUT,
            Code::FailedPrecondition => StatusCode::CONFLICT,
            Code::OutOfRange => StatusCode::PAYLOAD_TOO_LARGE,
            Code::ResourceExhausted => StatusCode::TOO_MANY_REQUESTS,
            Code::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        let challenge = AppendHeaders((status == StatusCode::UNAUTHORIZED).then_some((WWW_AUTHENTICATE, "Bearer")));
        (status, challenge, Json(json!({ "code": self.0.code() as i32, "message": self.0.message() }))).into_response()
    }
}

/// A gRPC error is an HTTP 200, which would let a mistyped probe pass, so only gRPC callers get one.
pub(super) fn respond(status: Status, grpc: bool) -> Response {
    if grpc { status.into_http() } else { Refusal(status).into_response() }
}

pub(super) fn is_grpc(headers: &HeaderMap) -> bool {
    header(headers, "content-type").is_some_and(|kind| kind.starts_with("application/grpc"))
}

pub(super) fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}
