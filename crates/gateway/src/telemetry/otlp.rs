//! Starts and ends the OTLP export, as the standard `OTEL_*` variables ask.

use std::time::Duration;

use opentelemetry::KeyValue;
use opentelemetry_otlp::{MetricExporter, Protocol, WithExportConfig, WithTonicConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::metrics::exporter::PushMetricExporter;
use opentelemetry_sdk::metrics::{Instrument, SdkMeterProvider, Stream};
use opentelemetry_sdk::resource::{EnvResourceDetector, TelemetryResourceDetector};
use tonic::transport::ClientTlsConfig;

use super::caps::SERIES_PER_LANE_MAX;
use super::error::{LastExportError, TelemetryError};
use super::table;

/// Series of one metric, over all lanes. The SDK merges any more in a way of its own, and the two exports
/// would then disagree; but it also reserves room for them all, so the limit cannot be endless.
const CARDINALITY_LIMIT: usize = 50_000;
const _: () = assert!(CARDINALITY_LIMIT > SERIES_PER_LANE_MAX);

#[derive(Debug, PartialEq, Eq)]
enum Transport {
    Grpc { tls: bool },
    Http,
}

/// `None` when no export is asked for.
pub(super) fn start(instance: &str) -> Result<Option<SdkMeterProvider>, TelemetryError> {
    let Some(transport) = transport(variable)? else {
        return Ok(None);
    };
    let builder = MetricExporter::builder();
    let exporter = match transport {
        Transport::Http => builder.with_http().with_protocol(Protocol::HttpBinary).build(),
        Transport::Grpc { tls: false } => builder.with_tonic().with_protocol(Protocol::Grpc).build(),
        // Left to itself, the exporter would trust no certificate at all.
        Transport::Grpc { tls: true } => {
            let tls = ClientTlsConfig::new().with_enabled_roots();
            builder
                .with_tonic()
                .with_protocol(Protocol::Grpc)
                .with_tls_config(tls)
                .build()
        }
    };
    let exporter = exporter.map_err(TelemetryError::Otlp)?;
    Ok(Some(provider(exporter, instance)))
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

/// An empty variable counts as unset.
fn variable(name: &str) -> Option<String> {
    std::env::var(name)
        .ok()
        .map(|value| value.trim().to_owned())
        .filter(|value| !value.is_empty())
}

/// Reads the variables that the SDK ignores, or misreads without a word.
fn transport(variable: impl Fn(&str) -> Option<String>) -> Result<Option<Transport>, TelemetryError> {
    let lower = |name: &str| variable(name).map(|value| value.to_ascii_lowercase());
    let setting = |suffix: &str| {
        let names = [
            format!("OTEL_EXPORTER_OTLP_METRICS_{suffix}"),
            format!("OTEL_EXPORTER_OTLP_{suffix}"),
        ];
        names.into_iter().find_map(|name| Some((lower(&name)?, name)))
    };
    let disabled = lower("OTEL_SDK_DISABLED").is_some_and(|value| value == "true");
    let chosen = lower("OTEL_METRICS_EXPORTER").is_none_or(|list| list.split(',').any(|name| name.trim() == "otlp"));
    let Some((endpoint, name)) = setting("ENDPOINT").filter(|_| chosen && !disabled) else {
        return Ok(None);
    };
    let tls = endpoint.starts_with("https://");
    if !tls && !endpoint.starts_with("http://") {
        return Err(TelemetryError::Endpoint { variable: name });
    }
    let Some((protocol, variable)) = setting("PROTOCOL") else {
        return Ok(Some(Transport::Http));
    };
    match protocol.as_str() {
        "http/protobuf" => Ok(Some(Transport::Http)),
        "grpc" => Ok(Some(Transport::Grpc { tls })),
        _ => Err(TelemetryError::Protocol { variable, protocol }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ENDPOINT: (&str, &str) = ("OTEL_EXPORTER_OTLP_ENDPOINT", "https://collector:4317");

    fn with(variables: &[(&str, &str)]) -> Result<Option<Transport>, String> {
        transport(|wanted| {
            variables
                .iter()
                .find(|(name, _)| *name == wanted)
                .map(|(_, value)| (*value).into())
        })
        .map_err(|error| error.to_string())
    }

    #[test]
    fn the_export_needs_an_endpoint_and_can_be_switched_off() {
        assert_eq!(with(&[]), Ok(None));
        assert_eq!(with(&[ENDPOINT]), Ok(Some(Transport::Http)));
        assert_eq!(with(&[ENDPOINT, ("OTEL_SDK_DISABLED", "TRUE")]), Ok(None));
        assert_eq!(with(&[ENDPOINT, ("OTEL_METRICS_EXPORTER", "none")]), Ok(None));
    }

    #[test]
    fn the_variable_for_metrics_wins_and_mistakes_are_named() {
        let json = ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json");
        let grpc = ("OTEL_EXPORTER_OTLP_METRICS_PROTOCOL", "grpc");
        assert_eq!(with(&[ENDPOINT, json, grpc]), Ok(Some(Transport::Grpc { tls: true })));
        assert!(
            with(&[ENDPOINT, json])
                .unwrap_err()
                .contains("use grpc or http/protobuf")
        );
        assert!(
            with(&[(ENDPOINT.0, "collector:4317")])
                .unwrap_err()
                .contains("must start with http://")
        );
    }
}
