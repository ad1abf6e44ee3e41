//! The failure that stands in for input that cannot be used.

use faultgate_proto::{
    Named,
    v1::{Category, Failure, Flaw, Record, Severity, record::Kind},
};
use prost::Message;

use super::{
    item::Item,
    limits::TooLarge,
    non_finite, reach, schema,
    view::{FailureView, text_field},
};
use crate::{model::text, triage::UNKNOWN_INBOUND};

/// More than a sample keeps, so that redaction sees a secret whole before the text is cut.
const QUOTE_BYTES_MAX: usize = 64 << 10;

pub(super) const OUTCOME_WITHOUT_KIND: &str = "A producer sent an outcome without a known kind: recovered, gave_up, interrupted, \
    reconnected, closed or fell_back.";
pub(super) const CALLS_WITHOUT_DEPENDENCY: &str =
    "A producer sent calls without a `dependency`, so they were not counted. Say what was called.";
pub(super) const CODE_BESIDE_OUTCOME: &str =
    "A producer sent `code` beside an outcome, so the outcome ended nothing. Put the code inside it.";
pub(super) const STRAY_TEXT: &str = "A producer sent text that is not JSON with its records, such as a banner, a \
    comment or a Markdown fence. The records were read. Send them alone.";
pub(super) const INTERVAL_TOO_LONG: &str = "A producer sent a heartbeat whose `interval` is over the limit of 31 \
    days, so its component is not watched. Beat more often.";

/// Why `text` tells nothing, if it does not.
pub(super) fn meaningless(text: &str) -> Option<Flaw> {
    match text.trim().trim_matches('"') {
        "" | "null" | "{}" | "[]" => Some(Flaw::Empty),
        "undefined" | "None" | "nil" | "<nil>" | "NaN" => Some(Flaw::Placeholder),
        text => text.split(',').all(is_object_placeholder).then_some(Flaw::Placeholder),
    }
}

/// What JavaScript makes of an object, such as `[object Object]`.
fn is_object_placeholder(text: &str) -> bool {
    let class = text.strip_prefix("[object ").and_then(|rest| rest.strip_suffix(']'));
    class.is_some_and(|class| !class.contains(' '))
}

pub(super) struct Unusable {
    flaw: Flaw,
    failure: Failure,
}

impl Unusable {
    pub(super) fn new(flaw: Flaw) -> Self {
        let message = match flaw {
            Flaw::Empty => "A producer reported a failure without saying what went wrong. Send a code or a message.",
            Flaw::Placeholder => "A producer sent a placeholder in place of an error. Send the error's message.",
            Flaw::Unrecognized => "A producer sent something that is no failure, outcome, quota, heartbeat or calls.",
            _ => "A producer sent bytes that could not be read. Check the encoding and the Content-Type.",
        };
        let failure = Failure {
            code: UNKNOWN_INBOUND.into(),
            category: Category::System.into(),
            severity: Severity::Medium.into(),
            retryable: Some(false),
            fingerprint: flaw.name(),
            message: message.into(),
            ..Failure::default()
        };
        Self { flaw, failure }
    }

    pub(super) fn too_large(limit: TooLarge) -> Self {
        Self::new(Flaw::TooLarge).saying(&format!("A producer's payload was refused: {limit}."))
    }

    /// For a record of this `kind` that was not applied, because `field` could not be read.
    pub(super) fn unreadable(kind: &str, field: &str) -> Self {
        Self::new(Flaw::Unrecognized).saying(&format!(
            "A producer sent {kind} whose `{field}` could not be read, so it was not applied. \
             Check that the value has the field's type, is valid UTF-8 and is not blank."
        ))
    }

    /// For an outcome that nothing narrows, unless the field that `doubt` describes was meant to.
    pub(super) fn doubtful_outcome(doubt: &str) -> Self {
        Self::new(Flaw::Unrecognized).saying(&format!(
            "A producer sent an outcome with {doubt} and nothing that narrows it, so it ended nothing. \
             Say what it is about, or leave that field out if it is about the whole service."
        ))
    }

    /// For a record of this `kind` without the number `missing`, which the field that `doubt` describes may have
    /// been meant to give.
    pub(super) fn doubtful_number(kind: &str, missing: &str, doubt: &str) -> Self {
        Self::new(Flaw::Unrecognized).saying(&format!(
            "A producer sent {kind} with {doubt} and no number for `{missing}`, so it was not applied. \
             Send the number, even if it is 0."
        ))
    }

    /// For calls whose count in `field` cannot be believed.
    pub(super) fn wrong_count(field: &str) -> Self {
        Self::new(Flaw::Unrecognized).saying(&format!(
            "A producer sent calls whose `{field}` is not a whole number from 0 to 10,000,000, so they were not counted."
        ))
    }

    pub(super) fn saying(mut self, message: &str) -> Self {
        self.failure.message = message.into();
        self
    }

    /// Takes the service and scope from what is readable of a record of any kind.
    pub(super) fn origin(mut self, body: &[u8]) -> Self {
        let service = text_field(body, schema::SERVICE).filter(|service| reach::is_readable_name(service));
        self.failure.service = service.unwrap_or_default().into();
        let scope = text_field(body, schema::SCOPE).filter(|scope| reach::is_readable_scope(scope));
        self.failure.scope = scope.unwrap_or_default().into();
        self
    }

    /// Keeps the input as the detail, so that its author can find the mistake.
    pub(super) fn quoting(mut self, input: &str) -> Self {
        self.failure.detail = text::prefix(&non_finite::restore(input), QUOTE_BYTES_MAX).into();
        self
    }

    pub(super) fn record(self) -> Vec<u8> {
        Record {
            kind: Some(Kind::Failure(self.failure)),
            flaw: self.flaw.into(),
        }
        .encode_to_vec()
    }

    #[cold]
    pub(super) fn report(self, each: &mut impl FnMut(Item<'_>, Flaw)) {
        each(
            Item::Failure(&FailureView::of(&self.failure.encode_to_vec())),
            self.flaw,
        );
    }
}
