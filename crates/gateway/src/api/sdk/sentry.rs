//! Sentry's envelope endpoint.
//!
//! An SDK posts to its DSN's path with `api/` before the project, so the DSN
//! `http://TOKEN@host/sentry/LANE/SERVICE/1` leads to `/sentry/LANE/SERVICE/api/1/envelope/`.

use std::sync::Arc;

use axum::{
    Extension, Json, Router,
    extract::{Query, Request, State},
    http::{HeaderValue, StatusCode},
    response::{AppendHeaders, IntoResponse, Response},
    routing::post,
};
use faultgate_core::ingest::sentry::{self, Refused};
use percent_encoding::percent_decode_str;
use serde_json::json;
use tonic::{Code, Status};

use super::body;
use crate::{
    api::{
        Gateway,
        publish::Envelope,
        refusal::{self, header},
    },
    auth::Caller,
    telemetry::{Fate, Protocol},
};

pub(super) fn router() -> Router<Arc<Gateway>> {
    let route = post(
        async |State(gateway): State<Arc<Gateway>>, Extension(caller): Extension<Caller>, request| {
            receive(&gateway, &caller, request).await.unwrap_or_else(refuse)
        },
    );
    Router::new()
        .route("/sentry/{*rest}", route.clone())
        .route("/api/{*rest}", route)
}

pub(in crate::api) fn is_route(path: &str) -> bool {
    path.starts_with("/sentry/") || path.starts_with("/api/")
}

/// The DSN's key, which some SDKs send in a header and others in the query.
pub(in crate::api) fn key(request: &Request) -> Option<String> {
    let fields = header(request.headers(), "x-sentry-auth")
        .unwrap_or_default()
        .split([' ', ',']);
    fields
        .filter_map(|field| field.strip_prefix("sentry_key="))
        .map(String::from)
        .next()
        .or_else(|| {
            let Query::<Vec<(String, String)>>(pairs) = Query::try_from_uri(request.uri()).ok()?;
            pairs
                .into_iter()
                .find(|(name, _)| name == "sentry_key")
                .map(|(_, key)| key)
        })
}

pub(in crate::api) fn refuse(status: Status) -> Response {
    let (code, detail) = match status.code() {
        Code::Unauthenticated => (
            StatusCode::FORBIDDEN,
            "the DSN's key must be a valid token of this gateway",
        ),
        // After a 429 an SDK sends nothing for a minute.
        Code::ResourceExhausted => (StatusCode::SERVICE_UNAVAILABLE, status.message()),
        code => (refusal::http_status(code), status.message()),
    };
    let reason = AppendHeaders(
        HeaderValue::from_str(detail)
            .ok()
            .map(|detail| ("x-sentry-error", detail)),
    );
    (code, reason, Json(json!({ "detail": detail }))).into_response()
}

async fn receive(gateway: &Gateway, caller: &Caller, request: Request) -> Result<Response, Status> {
    let (head, body) = request.into_parts();
    let to = destination(head.uri.path())?;
    let (grant, buffer) = gateway.buffer(caller, &to.lane)?;
    let read = async {
        let body = body::unpack(body::read(body).await?, header(&head.headers, "content-encoding"))?;
        let policy = Arc::clone(&gateway.policy.borrow());
        let mut envelope = sentry::read(&body, &policy.triage).map_err(|refused| match refused {
            Refused::Malformed(_) => Status::invalid_argument(refused.to_string()),
            Refused::TooLarge => Status::out_of_range(refused.to_string()),
        })?;
        let to = Envelope {
            id: envelope.event_id.clone(),
            ..to
        };
        // An envelope has one event at most, so it is never refused in part.
        let batch = gateway
            .prepare(grant, buffer.lane(), &to, envelope.record.take())
            .unless_all_refused()?;
        Ok((batch.messages, envelope))
    };
    let (messages, envelope) = read
        .await
        .inspect_err(|status| buffer.metrics.refused(Protocol::Sentry, status))?;
    buffer.metrics.count(Protocol::Sentry, Fate::Ignored, envelope.ignored);
    buffer.metrics.count(Protocol::Sentry, Fate::Unsent, envelope.unsent);
    // Overflow is counted, and that is all: the SDK would not send the event again.
    let _ = buffer.send(Protocol::Sentry, messages).await;
    let id = Some(envelope.event_id).filter(|id| !id.is_empty());
    Ok(Json(id.map_or(json!({}), |id| json!({ "id": id }))).into_response())
}

fn destination(path: &str) -> Result<Envelope, Status> {
    let (lane, service) = match path.trim_matches('/').split('/').collect::<Vec<_>>()[..] {
        ["api", _, "envelope"] | ["sentry", "api", _, "envelope"] => ("", ""),
        ["sentry", service, "api", _, "envelope"] => ("", service),
        ["sentry", lane, service, "api", _, "envelope"] => (lane, service),
        _ => {
            return Err(Status::not_found(
                "only envelopes are taken, from a DSN such as http://TOKEN@HOST:7477/sentry/SERVICE/1",
            ));
        }
    };
    let service = percent_decode_str(service).decode_utf8_lossy().into();
    Ok(Envelope {
        lane: lane.into(),
        service,
        ..Envelope::default()
    })
}
