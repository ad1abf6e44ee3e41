//! Finds the error in a structured log line, which says what was being done in one field and why it failed in others.
//!
//! A line comes as a JSON object, as the text of a message, or as an SDK's attributes. All three fill a [`LogLine`].
//! `names` knows what loggers call their fields, `logfmt` splits text into fields, and `error` reads the error itself.

mod error;
mod logfmt;
mod names;

use std::collections::BTreeMap;

use faultgate_proto::v1::Failure;

use self::{error::LoggedError, names::Role};
use super::{
    json_value::{Object, is_named},
    schema,
};

const CONTEXT_MAX: usize = 32;
/// A longer field is left out rather than cut, since half a secret would get past redaction.
const CONTEXT_BYTES_MAX: usize = 1024;

/// The fields of one line. Of two with one role, the first stands.
#[derive(Clone, Debug, Default)]
pub(super) struct LogLine {
    message: String,
    /// Stands in for a missing message.
    template: String,
    error: LoggedError,
    /// It has a field that loggers add to every line, such as a level.
    is_from_logger: bool,
    /// The other fields.
    context: BTreeMap<String, String>,
}

impl LogLine {
    /// `None` unless `object` tells of an error that would be lost if it were read as a bare failure.
    pub(super) fn of_object(object: &Object<'_>) -> Option<Self> {
        let may_hold_error = |key: &str| !is_named(key, "stack") && Role::of(key).may_hold_error();
        if !object.members.iter().any(|(key, _)| may_hold_error(key)) || is_bare_failure(object) {
            return None;
        }
        let mut line = Self::default();
        line.add_members(object, true);
        line.context.retain(|name, _| !is_field_of_failure(name));
        line.error.is_known().then_some(line)
    }

    /// `None` unless `text` is one line of JSON or logfmt that tells of an error. Other text costs one quick scan.
    #[inline]
    pub(super) fn of_text(text: &str) -> Option<Self> {
        let text = text.trim_ascii();
        if text.ends_with('}')
            && let Some(line) = Self::of_json_text(text)
        {
            return Some(line);
        }
        memchr::memchr(b'=', text.as_bytes())?;
        Self::of_logfmt(text)
    }

    /// The JSON is the whole line, or follows its message as in zap's console format.
    fn of_json_text(text: &str) -> Option<Self> {
        let mut line = Self::default();
        let mut json = text;
        if !text.starts_with('{') {
            let start = text.find("\t{")?;
            let message = logfmt::after_level(&text[..start])?;
            line.message = message.rsplit('\t').next()?.into();
            line.is_from_logger = true;
            json = &text[start + 1..];
        }
        let object = Object::parse(json)?;
        line.add_members(&object, true);
        // Anything else may be a response body that a failure quotes.
        let is_logged = line.is_from_logger || !is_bare_failure(&object);
        (is_logged && line.error.is_known()).then_some(line)
    }

    fn of_logfmt(text: &str) -> Option<Self> {
        let parsed = logfmt::parse(text)?;
        let mut line = Self {
            message: parsed.message.into(),
            ..Self::default()
        };
        for (name, value) in &parsed.fields {
            line.add(name, value);
        }
        line.error.is_known().then_some(line)
    }

    /// Takes in an SDK's attribute, if it tells of the error. A structure is given as JSON.
    pub(super) fn add_attribute(&mut self, name: &str, value: &str) {
        self.error.add(Role::of(name), value);
    }

    /// Adds the error to an SDK's failure, from the attributes or else from its message. An exception says enough.
    pub(super) fn complete(self, failure: &mut Failure) {
        if !failure.error_type.is_empty() && !failure.detail.is_empty() {
            return;
        }
        match Self::of_text(&failure.message) {
            Some(line) => line.write_to(failure),
            None if self.error.is_known() => self.error.write_to(failure),
            None => {}
        }
    }

    /// Replaces the failure's message, and fills in what else it lacks.
    pub(super) fn write_to(self, failure: &mut Failure) {
        failure.message = if self.message.is_empty() {
            self.template
        } else {
            self.message
        };
        self.error.write_to(failure);
        for (name, value) in self.context {
            failure.attributes.entry(name).or_insert(value);
        }
    }

    fn add_members(&mut self, object: &Object<'_>, opens_groups: bool) {
        for (name, value) in &object.members {
            match (Role::of(name), value.scalar()) {
                (_, Some(text)) => self.add(name, &text),
                (Role::Group, None) if opens_groups => {
                    value.with_object(|group| self.add_members(group, false));
                }
                (role, None) => self.error.add(role, value.source()),
            }
        }
    }

    fn add(&mut self, name: &str, value: &str) {
        let role = Role::of(name);
        self.is_from_logger |= role == Role::Stamp;
        match role {
            Role::Message if self.message.is_empty() => self.message = value.into(),
            Role::Template if self.template.is_empty() => self.template = value.into(),
            Role::Error | Role::ErrorType | Role::ErrorCode | Role::Stack => self.error.add(role, value),
            _ if self.context.len() < CONTEXT_MAX && name.len() + value.len() <= CONTEXT_BYTES_MAX => {
                self.context.entry(name.into()).or_insert_with(|| value.into());
            }
            _ => {}
        }
    }
}

/// `message`, followed by what it lacks of a library's error: its words, those of its causes, and its code.
pub(super) fn with_error(message: &str, error: &Object<'_>) -> String {
    let mut failure = Failure {
        message: message.into(),
        ..Failure::default()
    };
    LoggedError::of_object(error).write_to(&mut failure);
    failure.message
}

/// Whether it is written for this gateway or is an API's error body. Those have a `message` or an `error` too.
fn is_bare_failure(object: &Object<'_>) -> bool {
    let has = |name: &str| object.get(name).is_some();
    if has("code") && (has("category") || has("retryable")) {
        return true;
    }
    if object.members.iter().any(|(key, _)| Role::of(key) == Role::Stamp) {
        return false;
    }
    if has("code") {
        return true;
    }
    let Some(error) = object.get("error") else {
        return false;
    };
    if has("msg") || has("event") {
        return false;
    }
    let is_typed = |key: &str| !is_named(key, "message") && is_field_of_failure(key);
    !has("message") || error.is_object() || object.members.iter().any(|(key, _)| is_typed(key))
}

fn is_field_of_failure(key: &str) -> bool {
    let own = schema::failure().iter().map(|field| field.key.as_str());
    own.chain(["sessionid", "status", "statuscode"])
        .any(|name| is_named(key, name))
}
