//! Reports `tracing` error events.

use std::{
    error::Error,
    fmt::{self, Write},
};

use faultgate_proto::{
    Named,
    v1::{Category, Failure, Severity},
};
use tracing::{
    Event, Level, Subscriber,
    field::{Field, Visit},
};
use tracing_subscriber::layer::{Context, Layer};

use crate::{failure::failure, reporter::Reporter};

/// The crates that carry reports. Reporting their errors could feed on itself.
const CARRIERS: [&str; 7] = ["async_nats", "h2", "hyper", "hyper_util", "rustls", "tonic", "tower"];

/// A `tracing` layer that reports each `ERROR` event as a failure.
///
/// The message and the field `error` make its message. The fields `code`, `scope`, `correlation_id`,
/// `category`, `severity`, `retryable` and `http_status` set those of the failure, and the rest,
/// with the target, become attributes. Spans are not read.
#[derive(Clone, Debug)]
pub struct ReportLayer {
    reporter: Reporter,
}

impl Reporter {
    /// A layer that reports through this reporter.
    #[must_use]
    pub fn layer(&self) -> ReportLayer {
        ReportLayer { reporter: self.clone() }
    }
}

// No `enabled`: it would filter events for every other layer too.
impl<S: Subscriber> Layer<S> for ReportLayer {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let target = event.metadata().target();
        let crate_name = target.split("::").next().unwrap_or(target);
        if *event.metadata().level() != Level::ERROR || CARRIERS.contains(&crate_name) {
            return;
        }
        let mut fields = Fields::default();
        event.record(&mut fields);
        let Fields { mut failure, error } = fields;
        if !failure.message.is_empty() && !error.is_empty() {
            failure.message.push_str(": ");
        }
        failure.message.push_str(&error);
        if failure.message.is_empty() {
            failure.message = event.metadata().name().into();
        }
        failure
            .attributes
            .entry("target".into())
            .or_insert_with(|| target.into());
        self.reporter.report(failure);
    }
}

#[derive(Default)]
struct Fields {
    failure: Failure,
    error: String,
}

impl Fields {
    /// `None` if the field is not one of ours, or its value does not fit.
    fn set(&mut self, name: &str, value: &str) -> Option<()> {
        let failure = &mut self.failure;
        match name {
            "message" => failure.message = value.into(),
            "error" => self.error = value.into(),
            "code" => failure.code = value.into(),
            "scope" => failure.scope = value.into(),
            "correlation_id" => failure.correlation_id = value.into(),
            "category" => failure.set_category(Category::from_name(value)?),
            "severity" => failure.set_severity(Severity::from_name(value)?),
            "retryable" => failure.retryable = Some(value.parse().ok()?),
            "http_status" => failure.http_status = value.parse().ok()?,
            _ => return None,
        }
        Some(())
    }
}

impl Visit for Fields {
    fn record_str(&mut self, field: &Field, value: &str) {
        if self.set(field.name(), value).is_none() {
            self.failure.attributes.insert(field.name().into(), value.into());
        }
    }

    fn record_error(&mut self, field: &Field, value: &(dyn Error + 'static)) {
        self.record_str(field, &failure(value).message);
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        let mut text = String::new();
        _ = write!(text, "{value:?}");
        self.record_str(field, &text);
    }
}
