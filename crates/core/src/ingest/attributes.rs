//! An SDK's attributes or tags. Those named `faultgate.*` set a failure's fields, and the rest are context.

use std::collections::BTreeMap;

use faultgate_proto::v1::{Failure, Flaw, Record, record::Kind};
use prost::Message;

use super::{
    conventions::Conventions,
    json_fields::Encoder,
    json_value::Json,
    log_line::LogLine,
    reach::{self, ServiceFrom},
    schema,
};
use crate::model::text;

/// `retry` is not among them: an operation that is being retried counts as abandoned when it
/// expires, and these SDKs cannot say that one recovered.
const FIELDS: [&str; 15] = [
    "service",
    "scope",
    "category",
    "code",
    "severity",
    "retryable",
    "title",
    "user_message",
    "correlation_id",
    "http_status",
    "fingerprint",
    "warning",
    "dependency",
    "environment",
    "notify",
];
const KEPT_MAX: usize = 32;
const KEPT_BYTES_MAX: usize = 4096;
/// A longer one is left out rather than cut, since half a secret would get past redaction.
const ATTRIBUTE_BYTES_MAX: usize = 1024;

/// What is kept of any number of attributes. Of two with one name, the first stands.
#[derive(Clone, Debug, Default)]
pub(super) struct Attributes {
    /// `None` stands for a value that could not be read.
    fields: BTreeMap<&'static str, Option<String>>,
    kept: BTreeMap<String, String>,
    kept_bytes: usize,
    /// Those that name a dependency or an environment, whether or not there was room to keep them.
    conventions: Conventions<'static>,
    /// Those that tell of a logged error, likewise. They are not inherited.
    logged: LogLine,
    /// One named `faultgate.*` could not be used.
    invalid: bool,
}

impl Attributes {
    /// Takes one in, if there is room.
    pub(super) fn add(&mut self, name: &str, value: &str) {
        // An instance has no field, and so stays an attribute.
        let Some(field) = name.strip_prefix("faultgate.").filter(|&field| field != "instance") else {
            self.conventions.note_copy(name, value);
            self.note_error(name, value);
            return self.keep(name, value);
        };
        // A long scope is shortened as it would be anywhere else.
        let value = if field == "scope" && reach::is_readable_scope(value) {
            text::scope(value)
        } else {
            value.into()
        };
        self.set(field, (value.len() <= ATTRIBUTE_BYTES_MAX).then(|| value.into()));
    }

    /// Takes in one whose value is a list or an object, which no field can hold.
    pub(super) fn add_structure(&mut self, name: &str, value: &str) {
        match name.strip_prefix("faultgate.") {
            Some(field) => self.set(field, None),
            None => {
                self.note_error(name, value);
                self.keep(name, value);
            }
        }
    }

    /// Reads one only for the error that a logger may have put in it. A structure is given as JSON.
    pub(super) fn note_error(&mut self, name: &str, value: &str) {
        self.logged.add_attribute(name, value);
    }

    /// Adds those of what lies around, such as a span or a resource.
    #[cfg(feature = "otlp")]
    pub(super) fn inherit(&mut self, outer: &Self) {
        for (field, value) in &outer.fields {
            self.fields.entry(field).or_insert_with(|| value.clone());
        }
        outer.kept.iter().for_each(|(name, value)| self.keep(name, value));
        self.conventions.inherit(&outer.conventions);
        self.invalid |= outer.invalid;
    }

    /// `failure` with these attributes, and with the fields that they set.
    pub(super) fn apply(self, mut failure: Failure) -> Record {
        self.logged.complete(&mut failure);
        let mut fields = Encoder {
            bytes: Failure {
                attributes: self.kept,
                ..failure
            }
            .encode_to_vec(),
            invalid: self.invalid,
        };
        // An empty list fits no field.
        let as_json = |value: Option<String>| value.map_or(serde_json::json!([]), serde_json::Value::from);
        let members = self
            .fields
            .into_iter()
            .map(|(field, value)| (field.to_owned(), as_json(value)));
        let json = serde_json::Value::Object(members.collect()).to_string();
        if let Some(object) = Json::parse(&json).and_then(Json::object) {
            fields.message(schema::failure(), &object);
        }
        let body = fields.as_body(schema::failure());
        let lost_name = body
            .unreadable(&[reach::SCOPE])
            .or(body.unreadable(&reach::FAILURE_TARGET));
        let invalid = fields.invalid || lost_name.is_some();
        let mut failure = reach::narrowed_failure(&fields.bytes, ServiceFrom::Sender);
        if failure.dependency.is_empty() {
            failure.dependency = self.conventions.dependency().unwrap_or_default().into();
        }
        if failure.environment.is_empty() {
            failure.environment = self.conventions.environment().unwrap_or_default().into();
        }
        let flaw = if invalid { Flaw::InvalidField } else { Flaw::Unspecified };
        Record {
            kind: Some(Kind::Failure(failure)),
            flaw: flaw.into(),
        }
    }

    fn set(&mut self, field: &str, value: Option<String>) {
        match FIELDS.into_iter().find(|known| *known == field) {
            Some(field) => {
                self.fields.entry(field).or_insert(value);
            }
            None => self.invalid = true,
        }
    }

    fn keep(&mut self, name: &str, value: &str) {
        let bytes = name.len() + value.len();
        let fits = self.kept.len() < KEPT_MAX && bytes <= ATTRIBUTE_BYTES_MAX.min(KEPT_BYTES_MAX - self.kept_bytes);
        if fits && !value.is_empty() && !self.kept.contains_key(name) {
            self.kept.insert(name.into(), value.into());
            self.kept_bytes += bytes;
        }
    }
}
