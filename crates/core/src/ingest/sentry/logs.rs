//! Turns the errors among the lines of a `log` item into failures.

use std::borrow::Cow;

use faultgate_proto::v1::{Failure, Record, Severity};

use super::{
    device::is_device,
    fields::{object, string, time},
    grouping::{template_shape, where_code_says_little, with_fingerprint},
    template::Logged,
};
use crate::{
    ingest::{
        attributes::Attributes,
        json_value::{Json, Object},
    },
    triage::Triage,
};

/// OpenTelemetry's numbers for the levels.
const ERROR: u8 = 17;
const FATAL: u8 = 21;
/// Where loggers put the error that a line is about.
const ERROR_TEXTS: [&str; 5] = [
    "exception.stacktrace",
    "exception.message",
    "error.message",
    "error",
    "err",
];

/// `None` for a line below the level of an error.
pub(super) fn read(line: &Object<'_>, triage: &Triage) -> Option<Record> {
    let number = match &*string(line, "level").to_ascii_lowercase() {
        "fatal" | "critical" => FATAL,
        "error" => ERROR,
        _ => string(line, "severitynumber").parse().ok()?,
    };
    let severity = match number {
        ..ERROR => return None,
        ERROR..FATAL => Severity::Unspecified,
        FATAL.. => Severity::Critical,
    };
    let given = Given::of(line);
    let logged = Logged::new(string(line, "body"), given.first_of(&["sentry.message.template"]));
    let mut failure = Failure {
        severity: severity.into(),
        message: logged.line.to_string(),
        error_type: given.first_of(&["exception.type", "error.type"]).into(),
        detail: given.first_of(&ERROR_TEXTS).into(),
        environment: given.first_of(&["sentry.environment"]).into(),
        occurred_at: time(line),
        trace_id: string(line, "traceid").into(),
        ..Failure::default()
    };
    // A line names no platform, but the name of an SDK does: `sentry.cocoa`, `sentry.javascript.react`.
    let sdk = given.first_of(&["sentry.sdk.name"]);
    let platform = sdk.split('.').nth(1).unwrap_or_default();
    if is_device(platform, &sdk, &given.first_of(&["os.name"])) {
        Triage::limit_to_device(&mut failure);
    }
    Some(with_fingerprint(given.attributes().apply(failure), |failure| {
        let shape = template_shape(&logged, triage).filter(|_| failure.error_type.is_empty());
        where_code_says_little(shape, failure, triage)
    }))
}

/// A line's attributes, each taken out of its `{"value": …, "type": …}`.
struct Given<'a>(Vec<(Cow<'a, str>, Json<'a>)>);

impl<'a> Given<'a> {
    fn of(line: &Object<'a>) -> Self {
        let members = object(line, "attributes").into_iter().flat_map(|all| all.members);
        let values = members.filter_map(|(name, typed)| Some((name, typed.object()?.get("value")?)));
        Self(values.collect())
    }

    /// Empty if there is none of them.
    fn first_of(&self, names: &[&str]) -> Cow<'a, str> {
        let named = |wanted: &&str| self.0.iter().find(|(name, _)| name == wanted)?.1.scalar();
        names.iter().find_map(named).unwrap_or_default()
    }

    fn attributes(&self) -> Attributes {
        let has_port = !self.first_of(&["server.port"]).is_empty();
        let mut attributes = Attributes::default();
        for (name, value) in &self.0 {
            let name = match &**name {
                "sentry.release" => "release",
                // An SDK puts its own host's name there, which must not pass for a dependency.
                "server.address" if !has_port => "server_name",
                name if name.starts_with("sentry.") => continue,
                name => name,
            };
            match value.scalar() {
                Some(text) => attributes.add(name, &text),
                None => attributes.add_structure(name, ""),
            }
        }
        attributes
    }
}
