//! Says what kind of failure a record is, and makes its sample fit to show.
//!
//! Start at [`Triage::judge`]. What the rules know is data: `codes/` describes each code, and
//! `classify/rules.txt` lists the wording that leads to it.

mod catalog;
mod classify;
mod complete;
mod fingerprint;
mod lines;
mod matches;
mod plain;
mod policy;
mod redact;
mod sanitize;
mod settings;
#[cfg(test)]
mod tests;
pub mod tier;
mod wait;
mod words;

use std::borrow::Cow;

use faultgate_proto::v1::{Category, Failure, Severity};

pub use self::catalog::Entry;
use self::catalog::{Catalog, Kind};
pub(crate) use self::classify::rank;
pub(crate) use self::lines::{Role, roles};
use self::matches::Matches;
pub use self::policy::Policy;
pub use self::redact::RedactionRule;
use self::redact::Redactor;
pub use self::settings::{
    ActionSettings, ByName, CodeSettings, Link, MatchSettings, Pattern, RedactionSettings, SecretSettings,
    TriageSettings,
};
use crate::{explain::report::Suggestions, model::text};

/// The code of a failure that nothing is known about.
pub const UNKNOWN_INBOUND: &str = "UNKNOWN_INBOUND";
const RATE_LIMITED: &str = "RATE_LIMITED";
const CONTEXT_TOO_LONG: &str = "CONTEXT_TOO_LONG";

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

impl<'a> Evidence<'a> {
    /// The evidence in a decoded failure.
    pub fn of(failure: &'a Failure) -> Self {
        Self {
            code: &failure.code,
            category: failure.category(),
            severity: failure.severity(),
            retryable: failure.retryable,
            message: &failure.message,
            detail: &failure.detail,
            log: &failure.log,
            error_type: &failure.error_type,
            http_status: failure.http_status,
            fingerprint: &failure.fingerprint,
            warning: failure.warning || failure.fallback.is_some(),
        }
    }

    fn kind(&self) -> Kind {
        Kind {
            category: Some(self.category).filter(|&category| category != Category::Unspecified),
            severity: Some(self.severity).filter(|&severity| severity != Severity::Unspecified),
            retryable: self.retryable,
        }
    }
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
    /// The message, detail, log or error type had a part in it.
    pub read_text: bool,
}

/// A failure's texts with their secrets masked. Rules read nothing else, so a failure is judged
/// alike whether or not a door has redacted it, and no secret enters a fingerprint.
struct Texts<'a> {
    code: &'a str,
    error_type: Cow<'a, str>,
    message: Cow<'a, str>,
    detail: Cow<'a, str>,
    log: Cow<'a, str>,
    http_status: u32,
}

/// What settled the kind of a failure.
enum Basis<'a> {
    Producer,
    Catalog,
    Match(&'a matches::Rule),
    Classifier(classify::Finding),
    Nothing,
}

impl<'a> Basis<'a> {
    fn code(&self) -> Option<&'a str> {
        match self {
            Self::Match(rule) => Some(&rule.code),
            Self::Classifier(finding) => Some(finding.code),
            Self::Producer | Self::Catalog | Self::Nothing => None,
        }
    }
}

/// The rules of triage, ready to use.
#[derive(Debug)]
pub struct Triage {
    catalog: Catalog,
    matches: Matches,
    redactor: Redactor,
    pub(crate) suggestions: Suggestions,
}

impl Triage {
    /// Checks and compiles `settings`. The error names the key and the cause.
    pub fn new(settings: &TriageSettings) -> Result<Self, String> {
        let catalog = Catalog::new(&settings.codes)?;
        let matches = Matches::new(&settings.matches, &catalog)?;
        let suggestions = Suggestions::new(&settings.suggestions)?;
        Ok(Self {
            catalog,
            matches,
            redactor: Redactor::new(&settings.redaction)?,
            suggestions,
        })
    }

    /// Runs for every failure, so it allocates nothing for one that is fully typed, unless its code
    /// calls for a fingerprint and it has none.
    pub fn judge<'a>(&'a self, service: &str, evidence: &Evidence<'a>) -> Verdict<'a> {
        self.decide(service, evidence).0
    }

    /// The verdict of [`judge`](Self::judge), and the deciding rule in words.
    pub fn explain<'a>(&'a self, service: &str, evidence: &Evidence<'a>) -> (Verdict<'a>, String) {
        let (verdict, basis) = self.decide(service, evidence);
        let mut reason = match &basis {
            Basis::Producer => "the producer gave the code, category, severity and retryable".to_owned(),
            Basis::Catalog => format!("the catalog has the code {}", verdict.code),
            Basis::Match(rule) => rule.to_string(),
            Basis::Classifier(finding) => finding.to_string(),
            Basis::Nothing => "no rule recognises it".to_owned(),
        };
        if !matches!(basis, Basis::Producer) && evidence.kind() != Kind::default() {
            reason.push_str("; the fields that the producer gave stand");
        }
        (verdict, reason)
    }

    /// What the catalog and the config say of `code` in `service`.
    pub fn entry(&self, service: &str, code: &str) -> Option<&Entry> {
        self.catalog.get(service, &text::code(code))
    }

    /// The fingerprint of a failure's shape, whatever its code. A [`Verdict`] has it only where the
    /// code says little.
    pub fn fingerprint(&self, evidence: &Evidence<'_>) -> String {
        fingerprint::of(&self.texts(evidence, ""))
    }

    fn decide<'a>(&'a self, service: &str, evidence: &Evidence<'a>) -> (Verdict<'a>, Basis<'a>) {
        let given = self.safe_name(evidence.code, text::code);
        let listed = self.catalog.get(service, &given);
        let mut texts = None;
        let basis = if !given.is_empty() && evidence.kind().is_whole() {
            Basis::Producer
        } else if listed.is_some_and(|entry| entry.category.is_some()) {
            Basis::Catalog
        } else {
            self.recognise(service, texts.insert(self.texts(evidence, &given)))
        };

        let found = basis.code().or(given.is_empty().then_some(UNKNOWN_INBOUND));
        let inferred = found.and_then(|code| self.catalog.get(service, code));
        let mut kind = evidence.kind().or(listed.map(Entry::kind));
        if let Basis::Match(rule) = basis {
            kind = kind.or(Some(rule.kind));
        }
        // What the catalog says of an unknown failure must not contradict a category that was given.
        if basis.code().is_some() || kind.category.is_none() {
            kind = kind.or(inferred.map(Entry::kind));
        }
        let category = kind.category.unwrap_or(Category::Application);
        let retryable = kind.retryable.unwrap_or(category == Category::Network);
        let ceiling = if evidence.warning {
            Severity::Medium
        } else {
            Severity::Critical
        };
        let severity = kind.severity.unwrap_or(Severity::Medium).min(ceiling);

        let own = if given.is_empty() { inferred } else { listed };
        let mut fingerprint = self.safe_name(evidence.fingerprint, text::fingerprint);
        let needs_fingerprint = fingerprint.is_empty() && own.is_some_and(|entry| entry.fingerprint);
        let classified = texts.is_some();
        if needs_fingerprint {
            fingerprint = fingerprint::of(&texts.unwrap_or_else(|| self.texts(evidence, ""))).into();
        }
        let means = |code: &str| given == code || found == Some(code);
        let throttled = retryable && (means(RATE_LIMITED) || evidence.http_status == 429);
        let compacted = evidence.warning && means(CONTEXT_TOO_LONG);
        let silent = severity == Severity::Low || compacted || own.is_some_and(|entry| entry.silent);
        let waits = throttled || category == Category::Usage || (retryable && found.is_some());
        let wait = waits
            .then(|| wait::find(evidence.message).or_else(|| wait::find(evidence.detail)))
            .flatten();

        let code = if given.is_empty() {
            found.unwrap_or(UNKNOWN_INBOUND).into()
        } else {
            given
        };
        let read_text = classified || needs_fingerprint || waits;
        (
            Verdict {
                code,
                category,
                severity,
                retryable,
                fingerprint,
                silent,
                throttled,
                wait,
                read_text,
            },
            basis,
        )
    }

    fn recognise(&self, service: &str, texts: &Texts<'_>) -> Basis<'_> {
        match self.matches.find(service, texts) {
            Some(rule) => Basis::Match(rule),
            None => classify::classify(texts).map_or(Basis::Nothing, Basis::Classifier),
        }
    }

    fn texts<'a>(&self, evidence: &Evidence<'a>, code: &'a str) -> Texts<'a> {
        Texts {
            code,
            error_type: self.redactor.clean(evidence.error_type),
            message: self.redactor.clean(evidence.message),
            detail: self.redactor.clean(evidence.detail),
            log: self.redactor.clean(evidence.log),
            http_status: evidence.http_status,
        }
    }

    /// Masks before it tidies, because a key in upper case or cut short is no longer recognisable.
    pub(crate) fn safe_name<'a>(&self, name: &'a str, tidy: fn(&str) -> Cow<'_, str>) -> Cow<'a, str> {
        match self.redactor.masked(name) {
            Some(masked) => tidy(&masked).into_owned().into(),
            None => tidy(name),
        }
    }
}
