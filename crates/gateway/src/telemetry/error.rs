//! Why metrics cannot be exported.

use std::{io, time::Duration};

/// Why the exports cannot start.
#[derive(Debug, thiserror::Error)]
pub(crate) enum TelemetryError {
    #[error("cannot set up metrics: {0}")]
    Prometheus(metrics_exporter_prometheus::BuildError),
    #[error("metrics are already set up in this process")]
    AlreadyStarted,
}

/// Why the OTLP export cannot be set up.
#[derive(Debug, thiserror::Error)]
pub(super) enum ExporterError {
    #[error("check OTEL_EXPORTER_OTLP_ENDPOINT: {0}")]
    Settings(String),
    #[error("cannot make an HTTP client: {0}")]
    Client(String),
    #[error("cannot start a thread")]
    NoThread,
}

/// Why the last OTLP export failed.
#[derive(Debug, thiserror::Error)]
pub(super) enum LastExportError {
    #[error(transparent)]
    NoThread(io::Error),
    #[error(transparent)]
    Failed(opentelemetry_sdk::error::OTelSdkError),
    #[error("the exporter stopped")]
    Stopped,
    #[error("the receiver did not answer within {0:?}")]
    TimedOut(Duration),
}
