//! An OTLP receiver of metrics, over gRPC and HTTP on one port.

use axum::{Router, body::Bytes, http::HeaderMap, routing::post};
use opentelemetry_proto::tonic::{
    collector::metrics::v1::{
        ExportMetricsServiceRequest as Export, ExportMetricsServiceResponse as Exported,
        metrics_service_server::{MetricsService, MetricsServiceServer},
    },
    common::v1::{KeyValue, any_value},
    metrics::v1::{NumberDataPoint, metric::Data, number_data_point::Value},
};
use prost::Message;
use tokio::{net::TcpListener, sync::watch};

use super::Samples;

pub(crate) struct Collector {
    pub url: String,
    latest: watch::Receiver<(&'static str, Samples)>,
}

impl Collector {
    pub(crate) async fn start() -> Self {
        let (sender, latest) = watch::channel(Default::default());
        let grpc = MetricsServiceServer::new(OverGrpc(sender.clone()));
        let http = async move |headers: HeaderMap, body: Bytes| {
            sender.send_replace(if headers["content-type"] == "application/json" {
                ("http/json", samples(serde_json::from_slice(&body).unwrap()))
            } else {
                ("http/protobuf", samples(Export::decode(body).unwrap()))
            });
        };
        let router = Router::new()
            .route("/v1/metrics", post(http))
            .route_service("/opentelemetry.proto.collector.metrics.v1.MetricsService/Export", grpc);
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(async { axum::serve(listener, router).await });
        Self { url, latest }
    }

    /// The protocol and the values of the latest export. Both are empty before the first.
    pub(crate) fn latest(&self) -> (&'static str, Samples) {
        self.latest.borrow().clone()
    }
}

struct OverGrpc(watch::Sender<(&'static str, Samples)>);

#[tonic::async_trait]
impl MetricsService for OverGrpc {
    async fn export(&self, request: tonic::Request<Export>) -> tonic::Result<tonic::Response<Exported>> {
        self.0.send_replace(("grpc", samples(request.into_inner())));
        Ok(Exported::default().into())
    }
}

/// A histogram gives its `_count` and `_sum`.
fn samples(export: Export) -> Samples {
    let mut samples = Samples::new();
    let scopes = export
        .resource_metrics
        .into_iter()
        .flat_map(|resource| resource.scope_metrics);
    for metric in scopes.flat_map(|scope| scope.metrics) {
        let name = &metric.name;
        let number = |point: &NumberDataPoint| match point.value.unwrap() {
            Value::AsInt(value) => (series(name, &point.attributes), value as f64),
            Value::AsDouble(value) => (series(name, &point.attributes), value),
        };
        match metric.data.unwrap() {
            Data::Sum(sum) => samples.extend(sum.data_points.iter().map(number)),
            Data::Gauge(gauge) => samples.extend(gauge.data_points.iter().map(number)),
            Data::Histogram(histogram) => {
                for point in histogram.data_points {
                    samples.insert(series(&format!("{name}_count"), &point.attributes), point.count as f64);
                    samples.insert(series(&format!("{name}_sum"), &point.attributes), point.sum.unwrap());
                }
            }
            other => panic!("unexpected {other:?}"),
        }
    }
    samples
}

fn series(name: &str, attributes: &[KeyValue]) -> String {
    let label = |attribute: &KeyValue| match attribute.value.as_ref().and_then(|value| value.value.as_ref()) {
        Some(any_value::Value::StringValue(value)) => format!("{}=\"{value}\"", attribute.key),
        other => panic!("unexpected {other:?}"),
    };
    let mut labels: Vec<_> = attributes.iter().map(label).collect();
    labels.sort_unstable();
    format!("{name}{{{}}}", labels.join(","))
}
