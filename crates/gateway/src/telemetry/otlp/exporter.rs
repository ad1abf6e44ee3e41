//! The SDK's exporter, made to say why an export failed, and to say it once.

use std::{error::Error, sync::Arc, time::Duration};

use bytes::Bytes;
use opentelemetry_http::{HttpClient, HttpError, Request, Response};
use opentelemetry_otlp::{MetricExporter, Protocol, WithExportConfig, WithHttpConfig, WithTonicConfig};
use opentelemetry_sdk::{
    error::{OTelSdkError, OTelSdkResult},
    metrics::{Temporality, data::ResourceMetrics, exporter::PushMetricExporter},
};
use parking_lot::Mutex;
use tonic::transport::ClientTlsConfig;
use tracing::{info, warn};

use super::settings::Settings;
use crate::telemetry::error::ExporterError;

pub(super) struct Exporter {
    sdk: MetricExporter,
    network_error: NetworkError,
    /// Why exports fail, as it was logged. `None` while they work.
    logged_cause: Mutex<Option<String>>,
}

/// Why the latest HTTP request got no answer. The SDK itself says only "network error".
type NetworkError = Arc<Mutex<Option<String>>>;

impl Exporter {
    pub(super) fn new(settings: &Settings) -> Result<Self, ExporterError> {
        let network_error = NetworkError::default();
        let sdk = if settings.protocol == Protocol::Grpc {
            let mut builder = MetricExporter::builder().with_tonic();
            if settings.url.starts_with("https://") {
                // Left to itself, the exporter would trust no certificate at all.
                builder = builder.with_tls_config(ClientTlsConfig::new().with_enabled_roots());
            }
            configured(builder, settings).build()
        } else {
            let client = Client::new(settings.timeout, Arc::clone(&network_error))?;
            let builder = MetricExporter::builder().with_http().with_http_client(client);
            configured(builder, settings).build()
        };
        let sdk = sdk.map_err(|error| ExporterError::Settings(error.to_string().replace(&settings.url, "…")))?;
        Ok(Self {
            sdk,
            network_error,
            logged_cause: Mutex::default(),
        })
    }
}

fn configured<B: WithExportConfig>(builder: B, settings: &Settings) -> B {
    builder
        .with_endpoint(&settings.url)
        .with_protocol(settings.protocol)
        .with_timeout(settings.timeout)
}

impl PushMetricExporter for Exporter {
    /// Returns no error, since the SDK would log it at every interval.
    async fn export(&self, metrics: &ResourceMetrics) -> OTelSdkResult {
        let result = self.sdk.export(metrics).await;
        let network_error = self.network_error.lock().take();
        let cause = result.err().map(|error| match error {
            OTelSdkError::InternalFailure(cause) => network_error.unwrap_or(cause),
            error => error.to_string(),
        });
        let mut logged_cause = self.logged_cause.lock();
        if cause != *logged_cause {
            match &cause {
                Some(cause) => warn!(
                    cause,
                    "the OTLP export fails; check the receiver, and OTEL_EXPORTER_OTLP_ENDPOINT, _PROTOCOL, _INSECURE and _HEADERS"
                ),
                None => info!("the OTLP export works again"),
            }
            *logged_cause = cause;
        }
        Ok(())
    }

    fn force_flush(&self) -> OTelSdkResult {
        self.sdk.force_flush()
    }

    fn shutdown_with_timeout(&self, timeout: Duration) -> OTelSdkResult {
        self.sdk.shutdown_with_timeout(timeout)
    }

    fn temporality(&self) -> Temporality {
        self.sdk.temporality()
    }
}

#[derive(Debug)]
struct Client {
    http: reqwest::blocking::Client,
    network_error: NetworkError,
}

impl Client {
    fn new(timeout: Duration, network_error: NetworkError) -> Result<Self, ExporterError> {
        // A blocking client cannot be built on one of Tokio's threads.
        let build = move || reqwest::blocking::Client::builder().timeout(timeout).build();
        let thread = std::thread::Builder::new().spawn(build);
        let built = thread
            .ok()
            .and_then(|thread| thread.join().ok())
            .ok_or(ExporterError::NoThread)?;
        let http = built.map_err(|error| ExporterError::Client(causes(&error)))?;
        Ok(Self { http, network_error })
    }
}

#[async_trait::async_trait]
impl HttpClient for Client {
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let result = self.http.send_bytes(request).await;
        *self.network_error.lock() = result.as_ref().err().and_then(|error| error.source()).map(causes);
        result
    }
}

/// An error and its sources, but for those of reqwest itself: they quote the URL, which may hold a secret.
fn causes(error: &(dyn Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    let texts: Vec<_> = chain
        .filter(|error| !error.is::<reqwest::Error>())
        .map(ToString::to_string)
        .collect();
    texts.join(": ")
}
