//! OTLP's export calls, over gRPC and over HTTP in protobuf or JSON.

mod transport;

use std::sync::Arc;

use axum::{
    Extension, Router,
    extract::{Request, State},
    routing::post,
};
use faultgate_core::ingest::otlp::Signal;
use tonic::Status;

pub(in crate::api) use self::transport::Transport;
use crate::{
    api::refusal::header,
    auth::Caller,
    ingest::Refusals,
    service::{CallError, Service},
    telemetry::Protocol,
};

const ROUTES: [(&str, Signal); 6] = [
    ("/v1/logs", Signal::Logs),
    ("/v1/traces", Signal::Traces),
    ("/v1/metrics", Signal::Metrics),
    (
        "/opentelemetry.proto.collector.logs.v1.LogsService/Export",
        Signal::Logs,
    ),
    (
        "/opentelemetry.proto.collector.trace.v1.TraceService/Export",
        Signal::Traces,
    ),
    (
        "/opentelemetry.proto.collector.metrics.v1.MetricsService/Export",
        Signal::Metrics,
    ),
];

pub(super) fn router() -> Router<Arc<Service>> {
    let mut router = Router::new();
    for (path, signal) in ROUTES {
        let handler = move |State(service): State<Arc<Service>>,
                            Extension(caller): Extension<Caller>,
                            request: Request| async move {
            let transport = Transport::of(request.headers());
            match export(&service, &caller, signal, transport, request).await {
                Ok(refusals) => transport.accept(signal, refusals),
                Err(status) => transport.refuse(status),
            }
        };
        router = router.route(path, post(handler));
    }
    router
}

pub(in crate::api) fn is_route(path: &str) -> bool {
    ROUTES.iter().any(|(own, _)| *own == path)
}

async fn export(
    service: &Service,
    caller: &Caller,
    signal: Signal,
    transport: Transport,
    request: Request,
) -> Result<Option<Refusals>, Status> {
    let lane_name = header(request.headers(), "faultgate-lane").unwrap_or_default();
    let lane = service.lane_to_publish_to(caller, lane_name)?;
    let take = async {
        let body = transport.read(request, service.config.api.sdk_body_bytes).await?;
        let taken = service
            .ingest
            .otlp_export(&caller.grant, lane, &body, signal, transport.encoding())
            .await;
        taken.map_err(|error| Status::from(CallError::from(error)))
    };
    let taken = take.await;
    if let Err(status) = &taken {
        let may_hold_failures = !matches!(signal, Signal::Metrics);
        service
            .ingest
            .sdk_refused(lane, Protocol::Otlp, status, may_hold_failures);
    }
    taken
}
