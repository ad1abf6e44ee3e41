//! Starts and ends the OTLP export, as the standard `OTEL_*` variables ask.

mod exporter;
mod settings;

use std::time::Duration;

use opentelemetry::KeyValue;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::metrics::exporter::PushMetricExporter;
use opentelemetry_sdk::metrics::{Instrument, SdkMeterProvider, Stream};
use opentelemetry_sdk::resource::{EnvResourceDetector, TelemetryResourceDetector};

use self::exporter::Exporter;
use self::settings::{Settings, variable};
use super::caps::SERIES_PER_LANE_MAX;
use super::error::LastExportError;
use super::table;

/// Series of one metric, over all lanes. The SDK merges any more in a way of its own, and the two exports
/// would then disagree; but it also reserves room for them all, so the limit cannot be endless.
const CARDINALITY_LIMIT: usize = 50_000;
const _: () = assert!(CARDINALITY_LIMIT > SERIES_PER_LANE_MAX);

/// `None` when no export is asked for, or none can be set up. That is no reason to stop handling failures.
pub(super) fn start(instance: &str) -> Option<SdkMeterProvider> {
    match Exporter::new(&Settings::read(variable)?) {
        Ok(exporter) => Some(provider(exporter, instance)),
        Err(error) => {
            tracing::warn!(%error, "running without the OTLP export");
            None
        }
    }
}

pub(super) fn provider(exporter: impl PushMetricExporter, instance: &str) -> SdkMeterProvider {
    // Later attributes win, so the operator's come after ours.
    let resource = Resource::builder_empty()
        .with_service_name("faultgate")
        .with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")))
        .with_attribute(KeyValue::new("service.instance.id", instance.to_owned()))
        .with_detector(Box::new(TelemetryResourceDetector))
        .with_detector(Box::new(EnvResourceDetector::new()))
        .with_attributes(variable("OTEL_SERVICE_NAME").map(|name| KeyValue::new("service.name", name)));
    SdkMeterProvider::builder()
        .with_resource(resource.build())
        .with_view(widened)
        .with_periodic_exporter(exporter)
        .build()
}

/// Only metrics labelled by producer can outgrow the SDK's default of 2,000 series.
fn widened(instrument: &Instrument) -> Option<Stream> {
    table::ALL
        .iter()
        .find(|metric| metric.name == instrument.name() && metric.labels.contains(&"producer"))?;
    Stream::builder().with_cardinality_limit(CARDINALITY_LIMIT).build().ok()
}

/// Makes the last export.
pub(super) async fn finish(provider: SdkMeterProvider, deadline: Duration) -> Result<(), LastExportError> {
    // The SDK blocks for up to 5 s whatever it is told, and Tokio would wait for a blocking task at
    // exit. Nobody waits for a plain thread.
    let (sender, done) = tokio::sync::oneshot::channel();
    std::thread::Builder::new()
        .spawn(move || sender.send(provider.shutdown()))
        .map_err(LastExportError::NoThread)?;
    match tokio::time::timeout(deadline, done).await {
        Ok(Ok(result)) => result.map_err(LastExportError::Failed),
        Ok(Err(_)) => Err(LastExportError::Stopped),
        Err(_) => Err(LastExportError::TimedOut(deadline)),
    }
}
