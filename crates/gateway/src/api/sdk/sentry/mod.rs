//! Sentry's endpoints. `address` says whose request it is, and `upload` makes an envelope of its body.

mod address;
mod upload;

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::{Query, Request, State},
    http::{HeaderValue, StatusCode},
    response::{AppendHeaders, IntoResponse, Response},
    routing::post,
};
use serde_json::json;
use tonic::{Code, Status};

use self::{
    address::{Dsn, Endpoint},
    upload::Upload,
};
use crate::{
    api::refusal::{self, header},
    auth::Caller,
    service::{CallError, Service},
    telemetry::Protocol,
};

pub(super) fn router() -> Router<Arc<Service>> {
    let route = post(async |State(service): State<Arc<Service>>, request| {
        receive(&service, request).await.unwrap_or_else(refuse)
    });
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

async fn receive(service: &Service, request: Request) -> Result<Response, Status> {
    let (mut head, body) = request.into_parts();
    let upload = Upload::begin(&head.headers, body).await?;
    let dsn = upload.dsn().and_then(|dsn| Dsn::parse(&dsn)).unwrap_or_default();
    // The guard has admitted a request that has a token of its own.
    let caller = match head.extensions.remove::<Caller>() {
        Some(caller) => caller,
        None => service
            .keys
            .borrow()
            .admit(dsn.key.as_deref())
            .map_err(CallError::Token)?,
    };
    let (endpoint, in_path) = address::of_path(head.uri.path())?;
    let to = if in_path.service.is_empty() { dsn.to } else { in_path };
    let lane = service.lane_to_publish_to(&caller, &to.lane)?;
    let take = async {
        let limit = service.config.api.sdk_body_bytes;
        let body = match endpoint {
            Endpoint::Envelope => upload.envelope(limit).await?,
            Endpoint::Store => upload.stored_event(limit).await?,
        };
        let taken = service
            .ingest
            .sentry_envelope(&caller.grant, lane, &to.service, &body)
            .await;
        taken.map_err(|error| Status::from(CallError::from(error)))
    };
    let taken = take.await;
    if let Err(status) = &taken {
        service.ingest.sdk_refused(lane, Protocol::Sentry, status, true);
    }
    let event_id = taken?;
    let answer = if event_id.is_empty() {
        json!({})
    } else {
        json!({ "id": event_id })
    };
    Ok(Json(answer).into_response())
}
