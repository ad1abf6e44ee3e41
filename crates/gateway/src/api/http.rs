//! The API as HTTP/JSON and server-sent events.

use std::{convert::Infallible, sync::Arc};

use axum::{
    Extension, Json, Router,
    body::Body,
    extract::{Path, State},
    http::HeaderMap,
    middleware,
    response::{IntoResponse, Response},
    routing::{get, post},
};
use bytes::Bytes;
use faultgate_proto::v1::*;
use futures_util::StreamExt;
use tonic::Status;

use super::{
    call_body::{self, parse_json},
    explain_request::JsonExplainRequest,
    hang_up,
    query::Query,
    refusal::{self, Refusal, header},
};
use crate::{
    auth::Caller,
    ingest::{Destination, Payload, numbering},
    lanes::Delivery,
    service::{CallError, Service},
};

type Shared = State<Arc<Service>>;
type Answer<T> = Result<Json<T>, Refusal>;

pub(super) fn router() -> Router<Arc<Service>> {
    Router::new()
        .route("/v1/records", post(publish))
        .route("/v1/events", get(subscribe))
        .route("/v1/conditions", get(list_conditions))
        .route("/v1/conditions/{id}/dismiss", post(dismiss_condition))
        .route("/v1/conditions/{id}/actions", post(relay_action))
        .route("/v1/conditions/{id}/probe", post(probe))
        .route("/v1/incidents", get(list_incidents))
        .route("/v1/incidents/{id}", get(get_incident))
        .route("/v1/incidents/{id}/dismiss", post(dismiss_incident))
        .route("/v1/explain", post(explain))
        .route("/v1/counts", get(list_counts))
        .route("/v1/gateway", get(get_gateway))
        .route_layer(middleware::from_fn(call_body::admit_http))
}

pub(super) async fn publish(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    mut query: Query,
    headers: HeaderMap,
    body: Bytes,
) -> Answer<PublishResponse> {
    // What `fetch` and `sendBeacon` call any string, JSON included.
    let content_type = header(&headers, "content-type").filter(|kind| *kind != "text/plain;charset=UTF-8");
    let given = Destination::in_body(&body, content_type);
    let idempotency_key = header(&headers, "idempotency-key").map(String::from);
    let numbered = numbering::of_headers(
        header(&headers, "faultgate-sender"),
        header(&headers, "faultgate-sequence"),
    );
    let to = Destination {
        lane: query.one("lane").unwrap_or(given.lane),
        service: query.one("service").unwrap_or(given.service),
        id: query.one("id").or(idempotency_key).unwrap_or(given.id),
        numbered: numbered.map_err(CallError::from)?.or(given.numbered),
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
    let mut request = query.filter()?;
    request.cursor = query.text("cursor");
    request.incidents = query.parsed("incidents", "true or false")?;
    // A browser that reconnects keeps the first URL, and sends the newer cursor in this header.
    if let Some(last_id) = header(&headers, "last-event-id").filter(|id| !id.is_empty()) {
        request.cursor = last_id.into();
    }
    // `guard` has checked it already.
    query.one("access_token");
    query.finish()?;
    let events = service.subscribe(caller, &request, Delivery::sse, hang_up::current())?;
    // SSE has no way to say why a stream ends. The browser reconnects, and is told then.
    let texts = events.filter_map(|event| std::future::ready(event.ok()));
    let body = Body::from_stream(texts.map(Ok::<_, Infallible>));
    let headers = [
        ("content-type", "text/event-stream"),
        // A proxy that compresses or buffers would hold events back. Express heeds the first of these, nginx the second.
        ("cache-control", "no-store, no-transform"),
        ("x-accel-buffering", "no"),
    ];
    Ok((headers, body).into_response())
}

async fn list_conditions(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    mut query: Query,
) -> Answer<ListConditionsResponse> {
    let filter = query.filter()?;
    let request = ListConditionsRequest {
        lane: filter.lane,
        services: filter.services,
        scope: filter.scope,
        tiers: filter.tiers,
        categories: filter.categories,
        codes: filter.codes,
        dependencies: filter.dependencies,
        environments: filter.environments,
        min_loudness: filter.min_loudness,
        text: query.text("text"),
        include_recent: query.parsed("include_recent", "true or false")?,
        include_ended: query.parsed("include_ended", "true or false")?,
        newest_first: query.parsed("newest_first", "true or false")?,
        page_size: query.parsed("page_size", "a whole number")?,
        page_token: query.text("page_token"),
    };
    query.finish()?;
    Ok(Json(service.list_conditions(&caller, request).await?))
}

async fn dismiss_condition(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
    mut query: Query,
    body: Bytes,
) -> Answer<DismissConditionResponse> {
    let given: DismissConditionRequest = parse_json(&body)?;
    let request = DismissConditionRequest {
        id,
        lane: query.one("lane").unwrap_or(given.lane),
        correlation_ids: given.correlation_ids,
    };
    query.finish()?;
    Ok(Json(service.dismiss_condition(&caller, request).await?))
}

async fn relay_action(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
    mut query: Query,
    body: Bytes,
) -> Answer<RelayActionResponse> {
    let given: RelayActionRequest = parse_json(&body)?;
    let request = RelayActionRequest {
        id,
        lane: query.one("lane").unwrap_or(given.lane),
        ..given
    };
    query.finish()?;
    Ok(Json(service.relay_action(&caller, request).await?))
}

async fn probe(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
    mut query: Query,
    body: Bytes,
) -> Answer<ProbeResponse> {
    let given: ProbeRequest = parse_json(&body)?;
    let request = ProbeRequest {
        id,
        lane: query.one("lane").unwrap_or(given.lane),
    };
    query.finish()?;
    Ok(Json(service.probe(&caller, request).await?))
}

async fn list_incidents(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    mut query: Query,
) -> Answer<ListIncidentsResponse> {
    let request = ListIncidentsRequest {
        lane: query.text("lane"),
        since: query.duration("since")?,
        services: query.list("services", "service"),
        scope: query.one("scope"),
        dependencies: query.list("dependencies", "dependency"),
        environments: query.list("environments", "environment"),
        text: query.text("text"),
        page_size: query.parsed("page_size", "a whole number")?,
        page_token: query.text("page_token"),
    };
    query.finish()?;
    Ok(Json(service.list_incidents(&caller, request).await?))
}

async fn get_incident(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
    mut query: Query,
) -> Answer<GetIncidentResponse> {
    let request = GetIncidentRequest {
        id,
        lane: query.text("lane"),
    };
    query.finish()?;
    Ok(Json(service.get_incident(&caller, request).await?))
}

async fn dismiss_incident(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
    mut query: Query,
    body: Bytes,
) -> Answer<DismissIncidentResponse> {
    let given: DismissIncidentRequest = parse_json(&body)?;
    let request = DismissIncidentRequest {
        id,
        lane: query.one("lane").unwrap_or(given.lane),
    };
    query.finish()?;
    Ok(Json(service.dismiss_incident(&caller, request).await?))
}

async fn explain(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    mut query: Query,
    body: Bytes,
) -> Answer<ExplainResponse> {
    let mut request: JsonExplainRequest = parse_json(&body)?;
    request.lane = query.one("lane").unwrap_or(request.lane);
    query.finish()?;
    Ok(Json(service.explain(&caller, request.into()).await?))
}

async fn list_counts(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    mut query: Query,
) -> Answer<ListCountsResponse> {
    let request = ListCountsRequest {
        lane: query.text("lane"),
        since: query.duration("since")?,
        services: query.list("services", "service"),
    };
    query.finish()?;
    Ok(Json(service.list_counts(&caller, request).await?))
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
    let hint = "no such route; try /v1/gateway, /v1/conditions, /v1/incidents or /v1/events. /metrics and the probes are on the ops port";
    refusal::respond(Status::unimplemented(hint), refusal::is_grpc(&headers))
}
