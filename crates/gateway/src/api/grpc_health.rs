//! Keeps gRPC health saying what `/readyz` does.

use std::{sync::Arc, time::Duration};

use faultgate_proto::v1::gateway_service_server::SERVICE_NAME;
use futures_util::future::select_all;
use tonic_health::{ServingStatus, server::HealthReporter};

use crate::service::Service;

/// A lane that loses its owner gets no frames, so readiness is also checked this often.
const CHECK_EVERY: Duration = Duration::from_secs(1);

/// Runs until the gateway stops.
pub(super) async fn report(service: Arc<Service>, reporter: HealthReporter) {
    let mut frames: Vec<_> = service.lanes.iter().map(|lane| lane.hub.changes()).collect();
    let mut reported = None;
    loop {
        let status = match service.why_not_ready() {
            None => ServingStatus::Serving,
            Some(_) => ServingStatus::NotServing,
        };
        if reported != Some(status) {
            reporter.set_service_status("", status).await;
            reporter.set_service_status(SERVICE_NAME, status).await;
            reported = Some(status);
        }
        if service.stop.is_cancelled() {
            return;
        }
        let next_frame = select_all(frames.iter_mut().map(|frames| Box::pin(frames.changed())));
        tokio::select! {
            _ = next_frame => {}
            () = tokio::time::sleep(CHECK_EVERY) => {}
            () = service.stop.cancelled() => {}
        }
    }
}
