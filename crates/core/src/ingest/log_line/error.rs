//! The error of a log line, which a logger writes as text, as a whole trace, as an object, or in several fields.

use std::borrow::Cow;

use faultgate_proto::v1::Failure;

use super::names::Role;
use crate::ingest::json_value::{Json, Object};

/// How many causes of an error are read.
const CAUSES_MAX: usize = 4;
/// Once the text is this long, further errors and causes are left out.
const TEXT_BYTES_ENOUGH: usize = 2048;
/// What a logger writes where there is no error, or where it could not write one.
const NO_ERROR: [&str; 10] = [
    "null",
    "nil",
    "<nil>",
    "none",
    "undefined",
    "true",
    "false",
    "{}",
    "[]",
    "[object Object]",
];
const MESSAGE_NAMES: [&str; 5] = ["message", "msg", "excvalue", "value", "description"];
const TYPE_NAMES: [&str; 6] = ["type", "name", "exctype", "kind", "class", "classname"];
const CAUSE_NAMES: [&str; 6] = ["cause", "innerexception", "error", "err", "aggregateerrors", "errors"];

#[derive(Clone, Debug, Default)]
pub(super) struct LoggedError {
    text: String,
    error_type: String,
    code: String,
    stack: String,
    http_status: u32,
}

impl LoggedError {
    pub(super) fn of_object(object: &Object<'_>) -> Self {
        let mut error = Self::default();
        error.add_object(object, CAUSES_MAX);
        error
    }

    pub(super) fn is_known(&self) -> bool {
        !self.text.is_empty() || !self.stack.is_empty()
    }

    /// Takes in a field of the line, if its role is part of an error. A structure is given as JSON.
    pub(super) fn add(&mut self, role: Role, value: &str) {
        let value = value.trim();
        match role {
            Role::Other | Role::Message | Role::Template | Role::Stamp | Role::Group => {}
            _ if NO_ERROR.iter().any(|word| word.eq_ignore_ascii_case(value)) => {}
            Role::ErrorType => fill(&mut self.error_type, value),
            Role::ErrorCode => fill(&mut self.code, value),
            Role::Stack => fill(&mut self.stack, &stack_text(value)),
            Role::Error => match Json::parse(value) {
                Some(json) if json.is_object() || json.is_array() => self.add_json(json, CAUSES_MAX),
                // A bare number is a flag or a count.
                Some(json) if json.string().is_none() => {}
                _ => self.add_text(value),
            },
        }
    }

    /// Adds the error to the failure's message, as a wrapped error would read, and fills in the fields that it lacks.
    pub(super) fn write_to(mut self, failure: &mut Failure) {
        let headline = headline(&self.stack);
        if let Some(error_type) = type_in(headline) {
            fill(&mut self.error_type, error_type);
            fill(&mut self.text, headline);
        }
        append(&mut failure.message, &self.text);
        // As the failure's own code it would stand in for the classifier's, and merge all errors that share it.
        if !failure.message.contains(&self.code) {
            append(&mut failure.message, &format!("code {}", self.code));
        }
        fill(&mut failure.error_type, &self.error_type);
        fill(&mut failure.detail, &self.stack);
        if failure.http_status == 0 {
            failure.http_status = self.http_status;
        }
    }

    /// Text of several lines is a trace.
    fn add_text(&mut self, text: &str) {
        if text.contains('\n') {
            fill(&mut self.stack, text);
        }
        if self.text.len() < TEXT_BYTES_ENOUGH {
            append(&mut self.text, headline(text));
        }
    }

    /// A list is the lines of a trace, or errors of which the first stands for all.
    fn add_json(&mut self, error: Json<'_>, causes_left: usize) {
        match error.elements().first().and_then(|first| first.object()) {
            Some(object) => self.add_object(&object, causes_left),
            None if error.is_array() => self.add_text(&stack_text(error.source())),
            None => self.add_text(&error.string().unwrap_or_default()),
        }
        if !self.is_known() && error.source() != "{}" {
            self.text = error.source().into();
        }
    }

    fn add_object(&mut self, error: &Object<'_>, causes_left: usize) {
        fill(&mut self.error_type, &first_of(error, &TYPE_NAMES));
        fill(&mut self.code, &first_of(error, &["code"]));
        for (name, value) in &error.members {
            if Role::of(name) == Role::Stack {
                self.add(Role::Stack, &value.scalar().unwrap_or(value.source().into()));
            }
        }
        if let Ok(status @ 400..600) = first_of(error, &["statuscode", "status"]).parse() {
            self.http_status = status;
        }
        match first_of(error, &MESSAGE_NAMES) {
            message if message.is_empty() => self.add_text(&system_call(error)),
            message => self.add_text(&message),
        }
        let cause = CAUSE_NAMES.iter().find_map(|name| error.get(name));
        if let (Some(cause), Some(causes_left)) = (cause, causes_left.checked_sub(1)) {
            self.add_json(cause, causes_left);
        }
    }
}

/// `JSON.stringify` drops the message of a Node error, but keeps the parts that it was made of.
fn system_call(error: &Object<'_>) -> String {
    let [call, code, port] = ["syscall", "code", "port"].map(|name| first_of(error, &[name]));
    if call.is_empty() {
        return String::new();
    }
    let place = first_of(error, &["address", "hostname", "path"]);
    let colon = if port.is_empty() { "" } else { ":" };
    format!("{call} {code} {place}{colon}{port}")
}

/// A trace as text. Some loggers write it as a list of lines or of frames.
fn stack_text(stack: &str) -> Cow<'_, str> {
    let Some(list) = Json::parse(stack).filter(|json| json.is_array()) else {
        return stack.into();
    };
    let line = |entry: Json<'_>| match entry.object() {
        Some(frame) => format!(
            "    at {} ({}:{})",
            first_of(&frame, &["func", "function", "method"]),
            first_of(&frame, &["source", "file", "filename"]),
            first_of(&frame, &["line", "lineno"]),
        ),
        None => entry.scalar().unwrap_or_default().trim_end().to_owned(),
    };
    let lines: Vec<_> = list.elements().into_iter().map(line).collect();
    lines.join("\n").into()
}

/// The line of a trace that states the error. Python has it after the last frame, and all others first.
fn headline(trace: &str) -> &str {
    let line = match trace.rsplit_once("Traceback (most recent call last):") {
        Some((_, last)) => last.lines().find(|line| line.starts_with(char::is_alphabetic)),
        None => trace.lines().next(),
    };
    line.unwrap_or_default().trim()
}

/// The type that a headline such as `java.net.ConnectException: refused` starts with.
fn type_in(headline: &str) -> Option<&str> {
    let name = headline.split([':', ' ']).next()?;
    let is_type = name.ends_with("Error") || name.ends_with("Exception");
    is_type.then_some(name)
}

fn first_of<'a>(object: &Object<'a>, names: &[&str]) -> Cow<'a, str> {
    let mut texts = names.iter().filter_map(|name| object.get(name)?.scalar());
    texts.find(|text| !text.is_empty()).unwrap_or_default()
}

fn fill(field: &mut String, value: &str) {
    if field.is_empty() {
        value.clone_into(field);
    }
}

/// Joins two accounts with a colon, unless one of them already holds the other.
fn append(text: &mut String, cause: &str) {
    if cause.contains(text.as_str()) {
        cause.clone_into(text);
    } else if !text.contains(cause) {
        *text = format!("{}: {cause}", text.trim_end_matches([':', ' ']));
    }
}
