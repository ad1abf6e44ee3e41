//! OTLP's export calls, over gRPC and over HTTP in protobuf or JSON.

mod decode;
mod failures;
#[cfg(test)]
mod tests;
mod transport;

use std::sync::Arc;

use axum::{
    Extension, Router,
    extract::{Request, State},
    routing::post,
};
use faultgate_core::feed::access::Grant;
use tonic::Status;
use xxhash_rust::xxh3::xxh3_128;

use self::failures::Failures;
pub(in crate::api) use self::transport::Transport;
use super::buffer::Full;
use crate::{
    api::{
        Gateway,
        publish::{Batch, Envelope, Refused},
        refusal::header,
    },
    auth::Caller,
    lanes::Lane,
    telemetry::{Fate, Protocol},
};

#[derive(Clone, Copy)]
enum Signal {
    Logs,
    Traces,
    /// Taken only because one variable sets the endpoint of every signal.
    Metrics,
}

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

pub(super) fn router() -> Router<Arc<Gateway>> {
    ROUTES.into_iter().fold(Router::new(), |router, (path, signal)| {
        let call =
            move |State(gateway): State<Arc<Gateway>>, Extension(caller): Extension<Caller>, request: Request| {
                let transport = Transport::of(request.headers());
                async move {
                    let exported = export(&gateway, &caller, signal, transport, request).await;
                    exported.map_or_else(
                        |status| transport.refuse(status),
                        |refused| transport.accept(signal, refused),
                    )
                }
            };
        router.route(path, post(call))
    })
}

pub(in crate::api) fn is_route(path: &str) -> bool {
    ROUTES.iter().any(|(own, _)| *own == path)
}

async fn export(
    gateway: &Gateway,
    caller: &Caller,
    signal: Signal,
    transport: Transport,
    request: Request,
) -> Result<Refused, Status> {
    let (grant, buffer) = gateway.buffer(caller, header(request.headers(), "faultgate-lane").unwrap_or_default())?;
    let read = async {
        let body = transport.read(request).await?;
        let failures = match signal {
            Signal::Logs => Failures::of_logs(&decode::message(&body, transport)?)?,
            Signal::Traces => Failures::of_traces(&decode::message(&body, transport)?)?,
            Signal::Metrics => Failures::of_metrics(),
        };
        Ok((
            failures.ignored,
            prepare(gateway, grant, buffer.lane(), failures, &body).unless_all_refused()?,
        ))
    };
    let (ignored, batch) = read
        .await
        .inspect_err(|status| buffer.metrics.refused(Protocol::Otlp, status))?;
    let full =
        |Full| Status::unavailable("the bus is not taking records and the buffer is full; send them again later");
    buffer.send(Protocol::Otlp, batch.messages).await.map_err(full)?;
    buffer.metrics.count(Protocol::Otlp, Fate::Ignored, ignored);
    Ok(batch.refused)
}

/// Gives each message an id, under which the input stream knows it when it comes again by any replica.
fn prepare(gateway: &Gateway, grant: &Grant, lane: &Lane, failures: Failures, body: &[u8]) -> Batch {
    let to = |id: Option<u128>| Envelope {
        id: id.map(|id| format!("{id:032x}")).unwrap_or_default(),
        ..Envelope::default()
    };
    // Without times, an equal body may well tell of new failures.
    let id = (!failures.undated).then(|| xxh3_128(body));
    let mut batch = gateway.prepare(grant, lane, &to(id), failures.plain);
    for (id, record) in failures.in_spans {
        batch.append(gateway.prepare(grant, lane, &to(Some(id)), [record]));
    }
    batch
}
