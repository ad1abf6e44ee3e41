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
use percent_encoding::percent_decode_str;
use serde_json::json;
use tonic::{Code, Status};

use super::body;
use crate::{
    api::refusal::{self, header},
    auth::Caller,
    ingest::Destination,
    service::{CallError, Service},
    telemetry::Protocol,
};

pub(super) fn router() -> Router<Arc<Service>> {
    let route = post(
        async |State(service): State<Arc<Service>>, Extension(caller): Extension<Caller>, request| {
            receive(&service, &caller, request).await.unwrap_or_else(refuse)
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
    let auth = header(request.headers(), "x-sentry-auth").unwrap_or_default();
    if let Some(key) = auth
        .split([' ', ','])
        .find_map(|field| field.strip_prefix("sentry_key="))
    {
        return Some(key.into());
    }
    let Query::<Vec<(String, String)>>(pairs) = Query::try_from_uri(request.uri()).ok()?;
    let (_, key) = pairs.into_iter().find(|(name, _)| name == "sentry_key")?;
    Some(key)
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

async fn receive(service: &Service, caller: &Caller, request: Request) -> Result<Response, Status> {
    let (head, body) = request.into_parts();
    let to = destination(head.uri.path())?;
    let lane = service.lane_to_publish_to(caller, &to.lane)?;
    let take = async {
        let limit = service.config.api.sdk_body_bytes;
        let body = body::read(body, limit).await?;
        let body = body::unpack(body, header(&head.headers, "content-encoding"), limit)?;
        let taken = service
            .ingest
            .sentry_envelope(&caller.grant, lane, &to.service, &body)
            .await;
        taken.map_err(|error| Status::from(CallError::from(error)))
    };
    let taken = take.await;
    if let (Err(status), Some(metrics)) = (&taken, service.ingest.sdk_metrics(lane)) {
        metrics.refused(Protocol::Sentry, status);
    }
    let event_id = taken?;
    let answer = if event_id.is_empty() {
        json!({})
    } else {
        json!({ "id": event_id })
    };
    Ok(Json(answer).into_response())
}

fn destination(path: &str) -> Result<Destination, Status> {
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
    Ok(Destination {
        lane: lane.into(),
        service,
        ..Destination::default()
    })
}
