//! Why metrics cannot be exported.

use std::{io, time::Duration};

/// Why the exports cannot start.
#[derive(Debug, thiserror::Error)]
pub(crate) enum TelemetryError {
    #[error("{variable} must start with http:// or https://, as in http://collector:4318")]
    Endpoint { variable: String },
    #[error("{variable} is {protocol:?}, which is not supported; use grpc or http/protobuf")]
    Protocol { variable: String, protocol: String },
    #[error("cannot set up the OTLP export: {0}")]
    Otlp(opentelemetry_otlp::ExporterBuildError),
    #[error("cannot set up metrics: {0}")]
    Prometheus(metrics_exporter_prometheus::BuildError),
    #[error("metrics are already set up in this process")]
    AlreadyStarted,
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
