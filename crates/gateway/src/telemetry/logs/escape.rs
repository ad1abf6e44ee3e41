//! Keeps what is logged from forging a line or driving a terminal.
//!
//! `tracing-subscriber` lets line breaks through in text, and C1 controls in JSON.

use std::fmt;

use faultgate_core::model::controls::escape_as_json;
use tracing::{
    Event, Subscriber,
    field::{Field, Visit},
};
use tracing_subscriber::{
    field::RecordFields,
    fmt::{FmtContext, FormatEvent, FormatFields, format::Writer},
    registry::LookupSpan,
};

/// A JSON format whose lines have every control character escaped.
pub(super) struct EscapedJson<F>(pub F);

impl<S, N, F> FormatEvent<S, N> for EscapedJson<F>
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
    F: FormatEvent<S, N>,
{
    fn format_event(&self, context: &FmtContext<'_, S, N>, mut writer: Writer<'_>, event: &Event<'_>) -> fmt::Result {
        let mut line = String::new();
        self.0.format_event(context, Writer::new(&mut line), event)?;
        writeln!(writer, "{}", escape_as_json(line.trim_end()))
    }
}

/// The fields of a text line: the message, and `name=value` for the others. A value is quoted unless it is one word.
pub(super) struct EscapedFields;

impl<'writer> FormatFields<'writer> for EscapedFields {
    fn format_fields<R: RecordFields>(&self, mut writer: Writer<'writer>, fields: R) -> fmt::Result {
        let mut parts = Parts::default();
        fields.record(&mut parts);
        writer.write_str(&escape_as_json(&parts.0.join(" ")))
    }
}

#[derive(Default)]
struct Parts(Vec<String>);

impl Visit for Parts {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        let is_word = !value.is_empty() && value.chars().all(|c| c.is_ascii_graphic() && !"\"=\\".contains(c));
        self.0.push(match field.name() {
            "message" => value.to_owned(),
            name if is_word => format!("{name}={value}"),
            name => format!("{name}={}", serde_json::Value::from(value)),
        });
    }
}
