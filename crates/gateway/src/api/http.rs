//! The API as HTTP/JSON and server-sent events.

use std::sync::Arc;

use axum::{
    Json, Router,
    body::Body,
    extract::{Path, State},
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response, Sse, sse},
    routing::{get, post},
};
use bytes::Bytes;
use faultgate_core::decode::{self, PAYLOAD_BYTES_MAX};
use faultgate_proto::v1::{subscribe_response::Event, *};
use futures_util::StreamExt;
use serde::de::DeserializeOwned;
use serde_json::json;
use tonic::{Code, Status};

use super::{Gateway, publish::Envelope, query::Query};

type Shared = State<Arc<Gateway>>;
type Answer<T> = Result<Json<T>, Refusal>;

pub(super) fn router() -> Router<Arc<Gateway>> {
    Router::new()
        .route("/v1/records", post(publish))
        .route("/v1/events", get(subscribe))
        .route("/v1/conditions", get(list_conditions))
        .route("/v1/conditions/{id}/dismiss", post(dismiss_condition))
        .route("/v1/conditions/{id}/actions", post(relay_action))
        .route("/v1/gateway", get(get_gateway))
}

async fn publish(State(gateway): Shared, mut query: Query, headers: HeaderMap, body: Body) -> Answer<PublishResponse> {
    let body = read(body).await?;
    // In a batch, as in `PublishRequest`, these fields are the request's. In a bare failure, `id` is not.
    #[derive(serde::Deserialize)]
    struct Batch {
        #[serde(rename = "records")]
        _records: serde::de::IgnoredAny,
    }
    let is_batch = |text: &String| text.trim_start().starts_with('{') && serde_json::from_str::<Batch>(text).is_ok();
    let given: Envelope =
        decode::text(&body).filter(is_batch).and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default();
    let to = Envelope {
        lane: query.one("lane").unwrap_or(given.lane),
        service: query.one("service").unwrap_or(given.service),
        id: query.one("id").or(text(&headers, "idempotency-key").map(Into::into)).unwrap_or(given.id),
        records: Vec::new(),
    };
    query.finish()?;
    Ok(Json(gateway.publish(&to, &body, text(&headers, "content-type")).await?))
}

async fn subscribe(State(gateway): Shared, mut query: Query, headers: HeaderMap) -> Result<Response, Refusal> {
    let cursor = text(&headers, "last-event-id").filter(|id| !id.is_empty()).map_or(query.text("cursor"), Into::into);
    let request = SubscribeRequest { cursor, ..query.filter()? };
    query.finish()?;
    let events = gateway.subscribe(&request)?.map(|response| {
        let event = sse::Event::default().event(match response.event {
            Some(Event::Snapshot(_)) => "snapshot",
            Some(Event::Update(_)) => "update",
            Some(Event::Gap(_)) => "gap",
            Some(Event::Heartbeat(_)) | None => "heartbeat",
        });
        if response.cursor.is_empty() { event } else { event.id(&response.cursor) }.json_data(response)
    });
    // The header keeps nginx from holding events back.
    Ok(([("x-accel-buffering", "no")], Sse::new(events)).into_response())
}

async fn list_conditions(State(gateway): Shared, mut query: Query) -> Answer<ListConditionsResponse> {
    let SubscribeRequest { lane, services, scope, tiers, categories, codes, min_loudness, .. } = query.filter()?;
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
    Ok(Json(gateway.list_conditions(request).await?))
}

async fn dismiss_condition(
    State(gateway): Shared,
    Path(id): Path<String>,
    mut query: Query,
    body: Body,
) -> Answer<DismissConditionResponse> {
    let given: DismissConditionRequest = read_json(body).await?;
    let request = DismissConditionRequest { id, lane: query.one("lane").unwrap_or(given.lane) };
    query.finish()?;
    Ok(Json(gateway.dismiss_condition(request).await?))
}

async fn relay_action(
    State(gateway): Shared,
    Path(id): Path<String>,
    mut query: Query,
    body: Body,
) -> Answer<RelayActionResponse> {
    let given: RelayActionRequest = read_json(body).await?;
    let request = RelayActionRequest { id, lane: query.one("lane").unwrap_or(given.lane), ..given };
    query.finish()?;
    Ok(Json(gateway.relay_action(request).await?))
}

async fn get_gateway(State(gateway): Shared, mut query: Query) -> Answer<GetGatewayResponse> {
    let request = GetGatewayRequest { lane: query.text("lane") };
    query.finish()?;
    Ok(Json(gateway.get_gateway(&request)?))
}

/// A gRPC error is an HTTP 200, which would let a mistyped probe pass, so only gRPC callers get one.
pub(super) async fn not_found(headers: HeaderMap) -> Response {
    if text(&headers, "content-type").is_some_and(|kind| kind.starts_with("application/grpc")) {
        return Status::unimplemented("this gateway has no such method").into_http();
    }
    let hint =
        "no such route; try /v1/gateway, /v1/conditions or /v1/events. /metrics and the probes are on the ops port";
    Refusal(Status::not_found(hint)).into_response()
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

async fn read(body: Body) -> Result<Bytes, Status> {
    axum::body::to_bytes(body, PAYLOAD_BYTES_MAX)
        .await
        .map_err(|_| Status::out_of_range(decode::TooLarge::Payload.to_string()))
}

async fn read_json<T: DeserializeOwned + Default>(body: Body) -> Result<T, Status> {
    let body = read(body).await?;
    let parsed = if body.trim_ascii().is_empty() { Ok(T::default()) } else { serde_json::from_slice(&body) };
    parsed.map_err(|error| Status::invalid_argument(format!("the body is not the request as JSON: {error}")))
}

/// A refused call, which is written like a `google.rpc.Status`.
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
            Code::NotFound => StatusCode::NOT_FOUND,
            Code::FailedPrecondition => StatusCode::CONFLICT,
            Code::OutOfRange => StatusCode::PAYLOAD_TOO_LARGE,
            Code::ResourceExhausted => StatusCode::TOO_MANY_REQUESTS,
            Code::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        let body = Json(json!({ "code": self.0.code() as i32, "message": self.0.message() }));
        (status, [(header::X_CONTENT_TYPE_OPTIONS, "nosniff")], body).into_response()
    }
}
