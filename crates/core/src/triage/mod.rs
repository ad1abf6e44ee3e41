//! Says what kind of failure a record is, and makes its sample fit to show.

use std::borrow::Cow;

use faultgate_proto::v1::{Action, ActionKind, Category, Failure, Severity};
use serde::{Deserialize, Serialize};

use crate::text;

/// The code of a failure that nothing is known about.
pub const UNKNOWN_INBOUND: &str = "UNKNOWN_INBOUND";

/// The part of the config that triage reads.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct TriageSettings {}

/// What a producer said that bears on the kind of failure. Empty or unspecified means unsaid.
#[derive(Clone, Copy, Debug, Default)]
#[allow(missing_docs, reason = "the fields are those of `Failure`")]
pub struct Evidence<'a> {
    pub code: &'a str,
    pub category: Category,
    pub severity: Severity,
    pub retryable: Option<bool>,
    pub message: &'a str,
    pub detail: &'a str,
    pub log: &'a str,
    pub error_type: &'a str,
    pub http_status: u32,
    pub fingerprint: &'a str,
    /// It is a warning or names a fallback.
    pub warning: bool,
}

/// The kind of a failure, with nothing left unspecified.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs, reason = "the fields are those of `Failure`")]
pub struct Verdict<'a> {
    pub code: Cow<'a, str>,
    pub category: Category,
    /// At most medium for a warning.
    pub severity: Severity,
    pub retryable: bool,
    pub fingerprint: Cow<'a, str>,
    /// Nobody needs to see it.
    pub silent: bool,
    /// An upstream rate limit is the cause.
    pub throttled: bool,
    /// The wait that the error's text asks for, in milliseconds.
    pub wait: Option<u64>,
}

/// The rules of triage, ready to use.
#[derive(Debug)]
pub struct Triage {}

impl Triage {
    /// Checks and compiles `settings`. The error names the key and the cause.
    pub fn new(_settings: &TriageSettings) -> Result<Self, String> {
        Ok(Self {})
    }

    /// Runs for every failure, so it allocates nothing for one that is fully typed.
    pub fn judge<'a>(&'a self, _service: &str, evidence: &Evidence<'a>) -> Verdict<'a> {
        let code = Some(text::code(evidence.code)).filter(|code| !code.is_empty());
        let category = match evidence.category {
            Category::Unspecified if code.as_deref().is_none_or(|code| code == UNKNOWN_INBOUND) => Category::System,
            Category::Unspecified => Category::Application,
            given => given,
        };
        let severity = match evidence.severity {
            Severity::Unspecified => Severity::Medium,
            given if evidence.warning => given.min(Severity::Medium),
            given => given,
        };
        Verdict {
            code: code.unwrap_or(UNKNOWN_INBOUND.into()),
            category,
            severity,
            retryable: evidence.retryable.unwrap_or(category == Category::Network),
            fingerprint: text::name(evidence.fingerprint),
            silent: severity == Severity::Low,
            throttled: evidence.http_status == 429,
            wait: None,
        }
    }

    /// Fills in the title, user message and actions that a kept sample lacks. Its service, code,
    /// category, severity and retryable are final by now.
    pub fn complete(&self, sample: &mut Failure) {
        if sample.title.is_empty() {
            sample.title = sample.code.replace('_', " ").to_lowercase();
        }
        if sample.actions.is_empty() {
            let (kind, label) = match sample.retryable {
                Some(true) => (ActionKind::Retry, "Retry"),
                _ => (ActionKind::ViewDetails, "View details"),
            };
            sample.actions.push(Action { kind: kind.into(), label: label.into(), ..Action::default() });
        }
    }

    /// Makes every field of `sample` safe to store and show, and bounds its size. Doing it twice
    /// changes nothing.
    pub fn sanitize(&self, sample: &mut Failure) {
        let Failure { title, message, user_message, detail, log, .. } = sample;
        for field in [title, message, user_message, detail, log] {
            *field = self.sanitize_text(field, 4096);
        }
    }

    /// The same for any other text of a producer's, cut to `bytes`.
    pub fn sanitize_text(&self, text: &str, bytes: usize) -> String {
        text::prefix(text, bytes).replace(|c: char| c.is_control() && c != '\n' && c != '\t', "")
    }
}
