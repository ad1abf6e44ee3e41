//! What an exception looks like on each way into the gateway.

use opentelemetry_proto::tonic::collector::logs::v1::ExportLogsServiceRequest;
use prost::Message as _;
use serde_json::{Value, json};

use crate::{
    harness::*,
    live::Live,
    producer,
    workload::{
        Message,
        traces::{Exception, Frame, Language},
    },
};

const ENVIRONMENT: &str = "production";

#[derive(Clone, Copy)]
pub(super) enum Way {
    Nats,
    Http,
    Otlp,
    Sentry,
}

/// An exception, and where it happened.
pub(super) struct Report {
    pub exception: Exception,
    pub scope: String,
    pub trace_id: u128,
}

pub(super) enum Request {
    Publish(Message),
    Post {
        path: String,
        content_type: &'static str,
        body: Vec<u8>,
    },
}

impl Way {
    /// The failures in one request. Only OpenTelemetry's exporters gather them.
    pub(super) fn batch(self) -> usize {
        match self {
            Self::Otlp => 10,
            Self::Nats | Self::Http | Self::Sentry => 1,
        }
    }

    pub(super) fn request(self, service: &str, reports: &[Report]) -> Request {
        match self {
            Self::Nats => Request::Publish(Message::new(service, reports.iter().map(Report::failure))),
            Self::Http => Request::Post {
                path: format!("/v1/records?service={service}"),
                content_type: "application/json",
                body: reports.iter().map(Report::json).collect::<Value>().to_string().into(),
            },
            Self::Otlp => Request::Post {
                path: "/v1/logs".into(),
                content_type: "application/x-protobuf",
                body: export(service, reports).encode_to_vec(),
            },
            Self::Sentry => Request::Post {
                path: format!("/sentry/{service}/api/1/envelope/"),
                content_type: "application/x-sentry-envelope",
                body: reports[0].envelope().into(),
            },
        }
    }
}

impl Request {
    /// Returns once it has been accepted.
    pub(super) async fn send(self, live: &Live) {
        match self {
            Self::Publish(message) => producer::store(&live.nats.client, message).await,
            Self::Post {
                path,
                content_type,
                body,
            } => {
                let request = live.gateway.http.post(format!("{}{path}", live.gateway.api));
                let answer = request.header("content-type", content_type).body(body).send().await;
                // Reading the body frees the connection for the next request.
                answer.unwrap().error_for_status().unwrap().bytes().await.unwrap();
            }
        }
    }
}

impl Report {
    fn id(&self) -> String {
        format!("{:032x}", self.trace_id)
    }

    fn failure(&self) -> Failure {
        Failure {
            scope: self.scope.clone(),
            environment: ENVIRONMENT.into(),
            correlation_id: self.id(),
            ..self.exception.failure()
        }
    }

    fn json(&self) -> Value {
        json!({
            "scope": self.scope,
            "environment": ENVIRONMENT,
            "correlation_id": self.id(),
            "error_type": self.exception.error_type,
            "message": self.exception.message,
            "detail": self.exception.text(),
        })
    }

    fn log_record(&self) -> Value {
        json!({
            "timeUnixNano": "1700000000000000000",
            "severityNumber": 17,
            "traceId": self.id(),
            "spanId": &self.id()[..16],
            "body": { "stringValue": "the request failed" },
            "attributes": [
                attribute("faultgate.scope", &self.scope),
                attribute("exception.type", self.exception.error_type),
                attribute("exception.message", &self.exception.message),
                attribute("exception.stacktrace", &self.exception.text()),
            ],
        })
    }

    fn envelope(&self) -> String {
        let frames: Vec<_> = self.exception.frames.iter().rev().map(sentry_frame).collect();
        let platform = match self.exception.language {
            Language::Java => "java",
            Language::Python => "python",
            Language::Node => "node",
        };
        let event = json!({
            "event_id": self.id(),
            "platform": platform,
            "level": "error",
            "environment": ENVIRONMENT,
            "tags": { "faultgate.scope": self.scope },
            "contexts": { "trace": { "trace_id": self.id(), "span_id": &self.id()[..16] } },
            "exception": { "values": [{
                "type": self.exception.error_type,
                "value": self.exception.message,
                "stacktrace": { "frames": frames },
            }] },
        });
        let (header, item) = (json!({ "event_id": self.id() }), json!({ "type": "event" }));
        format!("{header}\n{item}\n{event}\n")
    }
}

fn sentry_frame(frame: &Frame) -> Value {
    json!({
        "module": frame.module,
        "function": frame.function,
        "filename": frame.file,
        "lineno": frame.line,
        "in_app": frame.module.contains("shop."),
    })
}

fn export(service: &str, reports: &[Report]) -> ExportLogsServiceRequest {
    let resource = [
        attribute("service.name", service),
        attribute("deployment.environment.name", ENVIRONMENT),
    ];
    let records: Vec<_> = reports.iter().map(Report::log_record).collect();
    let logs = json!({ "resource": { "attributes": resource }, "scopeLogs": [{ "logRecords": records }] });
    serde_json::from_value(json!({ "resourceLogs": [logs] })).unwrap()
}

fn attribute(key: &str, value: &str) -> Value {
    json!({ "key": key, "value": { "stringValue": value } })
}
