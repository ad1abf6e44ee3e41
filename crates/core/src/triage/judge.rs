//! Decides the kind of a failure. Each field comes from the producer, or else the catalog, or else the error's text.

use faultgate_proto::v1::{Category, Severity};

use super::{
    catalog::{Entry, UNKNOWN_INBOUND},
    classify,
    compiled::Triage,
    evidence::Evidence,
    fingerprint,
    kind::Kind,
    matches,
    texts::Texts,
    verdict::Verdict,
    wait,
};
use crate::model::text;

const RATE_LIMITED: &str = "RATE_LIMITED";
const CONTEXT_TOO_LONG: &str = "CONTEXT_TOO_LONG";

/// What settled the kind of a failure.
pub(super) enum Basis<'a> {
    Producer,
    Catalog,
    Match(&'a matches::Rule),
    Classifier(classify::Finding),
    Nothing,
}

impl<'a> Basis<'a> {
    pub(super) fn code(&self) -> Option<&'a str> {
        match self {
            Self::Match(rule) => Some(&rule.code),
            Self::Classifier(finding) => Some(finding.code),
            Self::Producer | Self::Catalog | Self::Nothing => None,
        }
    }
}

impl Triage {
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

    pub(super) fn recognise(&self, service: &str, texts: &Texts<'_>) -> Basis<'_> {
        match self.matches.find(service, texts) {
            Some(rule) => Basis::Match(rule),
            None => classify::classify(texts).map_or(Basis::Nothing, Basis::Classifier),
        }
    }
}
