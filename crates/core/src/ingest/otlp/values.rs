//! The values of OTLP's attributes, as text.

use std::borrow::Cow;

use opentelemetry_proto::tonic::common::v1::{AnyValue, KeyValue, any_value::Value};
use serde_json::json;

/// The value of the first of `names` that is there.
pub(super) fn find<'a>(attributes: &'a [KeyValue], names: &[&str]) -> Cow<'a, str> {
    let found = names
        .iter()
        .find_map(|name| attributes.iter().find(|pair| pair.key == *name));
    text_of(found.and_then(|pair| pair.value.as_ref()))
}

/// A string as it is, bytes as UTF-8, and anything else as JSON.
pub(super) fn text_of(value: Option<&AnyValue>) -> Cow<'_, str> {
    match value.and_then(|value| value.value.as_ref()) {
        Some(Value::StringValue(text)) => text.into(),
        _ => match json_of(value) {
            serde_json::Value::Null => "".into(),
            serde_json::Value::String(text) => text.into(),
            json => json.to_string().into(),
        },
    }
}

fn json_of(value: Option<&AnyValue>) -> serde_json::Value {
    match value.and_then(|value| value.value.as_ref()) {
        Some(Value::StringValue(text)) => json!(text),
        Some(Value::BoolValue(truth)) => json!(truth),
        Some(Value::IntValue(number)) => json!(number),
        // JSON has no numbers for these three.
        Some(Value::DoubleValue(number)) if number.is_nan() => json!("NaN"),
        Some(Value::DoubleValue(f64::INFINITY)) => json!("Infinity"),
        Some(Value::DoubleValue(f64::NEG_INFINITY)) => json!("-Infinity"),
        Some(Value::DoubleValue(number)) => json!(number),
        // As text, the classifier and redaction can read them.
        Some(Value::BytesValue(bytes)) => json!(String::from_utf8_lossy(bytes)),
        Some(Value::ArrayValue(array)) => array.values.iter().map(|value| json_of(Some(value))).collect(),
        Some(Value::KvlistValue(map)) => map
            .values
            .iter()
            .map(|pair| (&pair.key, json_of(pair.value.as_ref())))
            .collect(),
        _ => serde_json::Value::Null,
    }
}
