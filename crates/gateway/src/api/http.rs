//! The API as HTTP/JSON and server-sent events.

use std::{convert::Infallible, io::Read, sync::Arc};

use axum::{
    Extension, Json, Router,
    body::Body,
    extract::{Path, State},
    http::HeaderMap,
    response::{IntoResponse, Response},
    routing::{get, post},
};
use bytes::Bytes;
use faultgate_core::ingest::{self, PAYLOAD_BYTES_MAX};
use faultgate_proto::v1::*;
use flate2::read::MultiGzDecoder;
use futures_util::StreamExt;
use serde::de::DeserializeOwned;
use tonic::Status;

use super::{
    explain_request::JsonRequest,
    query::Query,
    refusal::{self, Refusal, header},
};
use crate::auth::Caller;
use crate::ingest::{Destination, Payload};
use crate::service::Service;

type Shared = State<Arc<Service>>;
type Answer<T> = Result<Json<T>, Refusal>;

pub(super) fn router() -> Router<Arc<Service>> {
    Router::new()
        .route("/v1/records", post(publish))
        .route("/v1/events", get(subscribe))
        .route("/v1/conditions", get(list_conditions))
        .route("/v1/conditions/{id}/dismiss", post(dismiss_condition))
        .route("/v1/conditions/{id}/actions", post(relay_action))
        .route("/v1/explain", post(explain))
        .route("/v1/gateway", get(get_gateway))
}

async fn publish(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    mut query: Query,
    headers: HeaderMap,
    body: Body,
) -> Answer<PublishResponse> {
    let body = read(&headers, body).await?;
    // What `fetch` and `sendBeacon` call any string, JSON included.
    let content_type = header(&headers, "content-type").filter(|kind| *kind != "text/plain;charset=UTF-8");
    let given = Destination::in_body(&body, content_type);
    let to = Destination {
        lane: query.one("lane").unwrap_or(given.lane),
        service: query.one("service").unwrap_or(given.service),
        id: query
            .one("id")
            .or(header(&headers, "idempotency-key").map(Into::into))
            .unwrap_or(given.id),
    };
    query.finish()?;
    let payload = Payload::Body {
        bytes: &body,
        content_type,
    };
    Ok(Json(service.publish(&caller, &to, payload).await?))
}

async fn subscribe(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    mut query: Query,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    let cursor = header(&headers, "last-event-id")
        .filter(|id| !id.is_empty())
        .map_or(query.text("cursor"), Into::into);
    let request = SubscribeRequest {
        cursor,
        ..query.filter()?
    };
    query.one("access_token");
    query.finish()?;
    // SSE has no way to say why a stream ends. The browser reconnects, and is told then.
    let events = service
        .subscribe(caller, &request)?
        .filter_map(|event| std::future::ready(event.ok()));
    let body = Body::from_stream(events.map(|delivery| Ok::<_, Infallible>(delivery.sse())));
    // The second header keeps nginx from holding events back.
    Ok((
        [("content-type", "text/event-stream"), ("x-accel-buffering", "no")],
        body,
    )
        .into_response())
}

async fn list_conditions(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    mut query: Query,
) -> Answer<ListConditionsResponse> {
    let SubscribeRequest {
        lane,
        services,
        scope,
        tiers,
        categories,
        codes,
        min_loudness,
        ..
    } = query.filter()?;
    let request = ListConditionsRequest {
        include_recent: query.parsed("include_recent", "true or false")?,
        page_size: query.parsed("page_size", "a whole number")?,
        page_token: query.text("page_token"),
        lane,
        services,
        scope,
        tiers,
        categories,
        codes,
        min_loudness,
    };
    query.finish()?;
    Ok(Json(service.list_conditions(&caller, request).await?))
}

async fn dismiss_condition(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
    mut query: Query,
    headers: HeaderMap,
    body: Body,
) -> Answer<DismissConditionResponse> {
    let given: DismissConditionRequest = read_json(&headers, body).await?;
    let request = DismissConditionRequest {
        id,
        lane: query.one("lane").unwrap_or(given.lane),
    };
    query.finish()?;
    Ok(Json(service.dismiss_condition(&caller, request).await?))
}

async fn relay_action(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
    mut query: Query,
    headers: HeaderMap,
    body: Body,
) -> Answer<RelayActionResponse> {
    let given: RelayActionRequest = read_json(&headers, body).await?;
    let request = RelayActionRequest {
        id,
        lane: query.one("lane").unwrap_or(given.lane),
        ..given
    };
    query.finish()?;
    Ok(Json(service.relay_action(&caller, request).await?))
}

async fn explain(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    mut query: Query,
    headers: HeaderMap,
    body: Body,
) -> Answer<ExplainResponse> {
    let mut request: JsonRequest = read_json(&headers, body).await?;
    request.lane = query.one("lane").unwrap_or(request.lane);
    query.finish()?;
    Ok(Json(service.explain(&caller, request.into()).await?))
}

async fn get_gateway(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    mut query: Query,
) -> Answer<GetGatewayResponse> {
    let request = GetGatewayRequest {
        lane: query.text("lane"),
    };
    query.finish()?;
    Ok(Json(service.get_gateway(&caller, &request)?))
}

pub(super) async fn not_found(headers: HeaderMap) -> Response {
    let hint =
        "no such route; try /v1/gateway, /v1/conditions or /v1/events. /metrics and the probes are on the ops port";
    refusal::respond(Status::unimplemented(hint), refusal::is_grpc(&headers))
}

/// The body, which may come with gzip. The limit holds before and after unpacking.
async fn read(headers: &HeaderMap, body: Body) -> Result<Bytes, Status> {
    let too_large = || Status::out_of_range(ingest::TooLarge::Payload.to_string());
    let body = axum::body::to_bytes(body, PAYLOAD_BYTES_MAX)
        .await
        .map_err(|_| too_large())?;
    match header(headers, "content-encoding").map(str::to_lowercase).as_deref() {
        None | Some("identity") => Ok(body),
        Some("gzip") => {
            let mut plain = Vec::new();
            let unpacked = MultiGzDecoder::new(&body[..])
                .take(PAYLOAD_BYTES_MAX as u64 + 1)
                .read_to_end(&mut plain);
            let size = unpacked.map_err(|error| Status::invalid_argument(format!("the body is not gzip: {error}")))?;
            if size > PAYLOAD_BYTES_MAX {
                Err(too_large())
            } else {
                Ok(plain.into())
            }
        }
        Some(_) => Err(Status::invalid_argument(
            "this Content-Encoding is not supported; use gzip or none",
        )),
    }
}

async fn read_json<T: DeserializeOwned + Default>(headers: &HeaderMap, body: Body) -> Result<T, Status> {
    let body = read(headers, body).await?;
    let parsed = if body.trim_ascii().is_empty() {
        Ok(T::default())
    } else {
        serde_json::from_slice(&body)
    };
    parsed.map_err(|error| Status::invalid_argument(format!("the body is not the request as JSON: {error}")))
}
