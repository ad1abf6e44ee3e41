//! Reads the `OTEL_*` variables that the SDK ignores, or misreads without a word.
//!
//! They are often set for a whole pod, with other SDKs in mind, so no value is an error.

use std::time::Duration;

use opentelemetry_otlp::{OTEL_EXPORTER_OTLP_TIMEOUT_DEFAULT, Protocol};

/// Where the export goes, and how.
#[derive(Debug, PartialEq)]
pub(super) struct Settings {
    /// With its scheme, and over HTTP with its path. It may hold a password.
    pub url: String,
    pub protocol: Protocol,
    pub timeout: Duration,
}

/// An empty variable counts as unset.
pub(super) fn variable(name: &str) -> Option<String> {
    std::env::var(name)
        .ok()
        .map(|value| value.trim().to_owned())
        .filter(|value| !value.is_empty())
}

impl Settings {
    /// `None` when no export is asked for.
    pub(super) fn read(variable: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let setting = |suffix: &str| {
            variable(&format!("OTEL_EXPORTER_OTLP_METRICS_{suffix}"))
                .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{suffix}")))
        };
        let is_true = |value: Option<String>| value.is_some_and(|value| value.eq_ignore_ascii_case("true"));
        let chosen = variable("OTEL_METRICS_EXPORTER")
            .is_none_or(|list| list.split(',').any(|name| name.trim().eq_ignore_ascii_case("otlp")));
        if !chosen || is_true(variable("OTEL_SDK_DISABLED")) {
            return None;
        }

        let endpoint = setting("ENDPOINT")?;
        // gRPC's own way to write a host and a port.
        let endpoint = endpoint.trim_start_matches("dns:///");
        let (mut url, usual_protocol) = match endpoint.split_once("://") {
            Some((scheme, rest)) => (
                format!("{}://{rest}", scheme.to_ascii_lowercase()),
                Protocol::HttpBinary,
            ),
            None if is_true(setting("INSECURE")) => (format!("http://{endpoint}"), Protocol::Grpc),
            None => (format!("https://{endpoint}"), Protocol::Grpc),
        };
        let protocol = setting("PROTOCOL")
            .and_then(|name| protocol(&name))
            .unwrap_or(usual_protocol);
        if protocol != Protocol::Grpc && variable("OTEL_EXPORTER_OTLP_METRICS_ENDPOINT").is_none() {
            url = format!("{}/v1/metrics", url.trim_end_matches('/'));
        }
        let timeout = setting("TIMEOUT")
            .and_then(|millis| millis.parse().ok())
            .filter(|&millis| millis > 0)
            .map_or(OTEL_EXPORTER_OTLP_TIMEOUT_DEFAULT, Duration::from_millis);
        Some(Self { url, protocol, timeout })
    }
}

fn protocol(name: &str) -> Option<Protocol> {
    match &*name.to_ascii_lowercase() {
        "grpc" => Some(Protocol::Grpc),
        "http/protobuf" => Some(Protocol::HttpBinary),
        "http/json" => Some(Protocol::HttpJson),
        _ => {
            tracing::warn!(
                name,
                "ignoring an unknown OTLP protocol; use grpc, http/protobuf or http/json"
            );
            None
        }
    }
}

#[cfg(test)]
mod tests {
    use opentelemetry_otlp::Protocol::{Grpc, HttpBinary, HttpJson};

    use super::*;

    /// Reads `NAME=value NAME=value`, where `*` stands for `OTEL_EXPORTER_OTLP_`.
    fn with(variables: &str) -> Option<Settings> {
        let variables = variables.replace('*', "OTEL_EXPORTER_OTLP_");
        Settings::read(|name| {
            let mut pairs = variables.split(' ');
            pairs.find_map(|pair| Some(pair.strip_prefix(name)?.strip_prefix('=')?.into()))
        })
    }

    #[test]
    fn the_export_needs_an_endpoint_and_can_be_switched_off() {
        assert_eq!(with(""), None);
        assert_eq!(with("*ENDPOINT=http://c OTEL_SDK_DISABLED=TRUE"), None);
        assert_eq!(with("*ENDPOINT=http://c OTEL_METRICS_EXPORTER=none"), None);
    }

    #[test]
    fn endpoints_and_protocols_are_read_as_other_sdks_read_them() {
        for (variables, url, protocol) in [
            ("*ENDPOINT=HTTPS://c/Otlp/", "https://c/Otlp/v1/metrics", HttpBinary),
            (
                "*ENDPOINT=http://c *METRICS_ENDPOINT=http://m/in",
                "http://m/in",
                HttpBinary,
            ),
            (
                "*ENDPOINT=http://c *PROTOCOL=http/json",
                "http://c/v1/metrics",
                HttpJson,
            ),
            ("*ENDPOINT=http://c *PROTOCOL=http", "http://c/v1/metrics", HttpBinary),
            (
                "*ENDPOINT=https://c *PROTOCOL=http/json *METRICS_PROTOCOL=GRPC",
                "https://c",
                Grpc,
            ),
            ("*ENDPOINT=c:4317 *PROTOCOL=grpc", "https://c:4317", Grpc),
            ("*ENDPOINT=c:4317 *INSECURE=True", "http://c:4317", Grpc),
            ("*ENDPOINT=dns:///c:4317", "https://c:4317", Grpc),
            ("*ENDPOINT=https://c *PROTOCOL=grpc *INSECURE=true", "https://c", Grpc),
        ] {
            let settings = with(variables).unwrap();
            assert_eq!((&*settings.url, settings.protocol), (url, protocol), "{variables}");
        }
    }

    #[test]
    fn a_timeout_that_is_no_use_gives_way_to_the_default() {
        for (value, millis) in [("250", 250), ("0", 10_000), ("5s", 10_000)] {
            let settings = with(&format!("*ENDPOINT=http://c *TIMEOUT={value}")).unwrap();
            assert_eq!(settings.timeout, Duration::from_millis(millis));
        }
    }
}
