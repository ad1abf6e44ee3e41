//! Decides the kind of a failure. Each field comes from the producer, or else the catalog, or else the error's text.

use faultgate_proto::v1::{Category, Failure, Severity};

use super::{
    catalog::{Entry, PERMISSION_DENIED, UNKNOWN_INBOUND},
    classify,
    compiled::Triage,
    evidence::Evidence,
    kind::Kind,
    matches,
    reading::Reading,
    texts::Texts,
    verdict::Verdict,
    wait,
};
use crate::model::text;

/// One user's phone or browser says nothing about the service, so it must not block even with `rules.high_blocks`.
const DEVICE_SEVERITY_MAX: Severity = Severity::Medium;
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
        self.judge_reading(service, evidence, &mut Reading::new(self, evidence, None))
    }

    /// The same, for a caller that has its own `reading` of the evidence.
    pub(crate) fn judge_reading<'a>(
        &'a self,
        service: &str,
        evidence: &Evidence<'a>,
        reading: &mut Reading<'_>,
    ) -> Verdict<'a> {
        self.decide(service, evidence, reading).0
    }

    /// The verdict of [`judge`](Self::judge), and the deciding rule in words.
    pub fn explain<'a>(&'a self, service: &str, evidence: &Evidence<'a>) -> (Verdict<'a>, String) {
        let (verdict, basis) = self.decide(service, evidence, &mut Reading::new(self, evidence, None));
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
    /// code says little. The engine gives it to the rest of tier C.
    pub fn fingerprint(&self, evidence: &Evidence<'_>) -> String {
        Reading::new(self, evidence, None).fingerprint()
    }

    fn decide<'a>(
        &'a self,
        service: &str,
        evidence: &Evidence<'a>,
        reading: &mut Reading<'_>,
    ) -> (Verdict<'a>, Basis<'a>) {
        let given = self.safe_name(evidence.code, text::code);
        let listed = self.catalog.get(service, &given);
        let basis = if !given.is_empty() && evidence.kind().is_whole() {
            Basis::Producer
        } else if listed.is_some_and(|entry| entry.category.is_some()) {
            Basis::Catalog
        } else {
            self.recognise(service, &given, reading)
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
        let is_denial = found == Some(PERMISSION_DENIED) || given == PERMISSION_DENIED;
        let weighs_denial = is_denial && !matches!(basis, Basis::Producer);
        if weighs_denial {
            let stated = evidence
                .kind()
                .or(listed.filter(|_| given != PERMISSION_DENIED).map(Entry::kind));
            kind.severity = self
                .severity_of_denial(service, &given, stated, &basis, reading)
                .or(kind.severity);
        }
        // A logger's `fatal` arrives as a severity with no category. It says that one process ended, not why.
        let names_no_category = evidence.category == Category::Unspecified;
        if names_no_category && evidence.severity == Severity::Critical && found.unwrap_or(&given) == UNKNOWN_INBOUND {
            kind.category = Some(Category::Application);
        }
        if names_no_category && matches!(&basis, Basis::Classifier(finding) if finding.on_device) {
            kind.severity = kind.severity.min(Some(DEVICE_SEVERITY_MAX));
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
        let is_split = own.and_then(|entry| entry.fingerprint);
        let needs_fingerprint = fingerprint.is_empty() && is_split == Some(true);
        let may_split = fingerprint.is_empty() && is_split.is_none();
        if needs_fingerprint {
            fingerprint = reading.fingerprint().into();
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
        let read_text = reading.has_begun() || weighs_denial || waits;
        (
            Verdict {
                code,
                category,
                severity,
                retryable,
                fingerprint,
                may_split,
                silent,
                throttled,
                wait,
                read_text,
            },
            basis,
        )
    }

    /// A denial is critical if its words show that the account itself is refused. `None` if the producer or the
    /// config has the say.
    fn severity_of_denial(
        &self,
        service: &str,
        code: &str,
        stated: Kind,
        basis: &Basis<'_>,
        reading: &mut Reading<'_>,
    ) -> Option<Severity> {
        // With no code or category beside it, a critical severity is only a logger's `fatal`.
        let is_log_level = stated.severity == Some(Severity::Critical) && stated.category.is_none() && code.is_empty();
        let entry = self.catalog.get(service, PERMISSION_DENIED)?;
        if (stated.severity.is_some() && !is_log_level) || entry.severity_is_configured {
            return None;
        }
        let refuses_account = match basis {
            Basis::Classifier(finding) => finding.always_blocks(),
            Basis::Catalog => reading.classify(code).is_some_and(|finding| finding.always_blocks()),
            // The operator has singled these words out.
            Basis::Match(rule) => return rule.kind.severity.or(Some(Severity::Critical)),
            Basis::Producer | Basis::Nothing => return None,
        };
        Some(if refuses_account {
            Severity::Critical
        } else {
            Severity::High
        })
    }

    /// Keeps a failure that is known to come from a user's phone or browser from blocking the service
    /// because that one device is out of memory or storage.
    pub(crate) fn limit_to_device(failure: &mut Failure) {
        let texts = Texts {
            code: &failure.code,
            error_type: failure.error_type.as_str().into(),
            message: failure.message.as_str().into(),
            detail: failure.detail.as_str().into(),
            log: failure.log.as_str().into(),
            http_status: failure.http_status,
        };
        let is_exhaustion =
            |finding: classify::Finding| classify::is_exhaustion(finding.code, &texts.error_type, &texts.message);
        let may_block = matches!(failure.severity(), Severity::Unspecified | Severity::Critical);
        if may_block && classify::classify(&texts).is_some_and(is_exhaustion) {
            failure.severity = DEVICE_SEVERITY_MAX.into();
        }
    }

    pub(super) fn recognise(&self, service: &str, code: &str, reading: &mut Reading<'_>) -> Basis<'_> {
        match self.matches.find(service, reading.texts()) {
            Some(rule) => Basis::Match(rule),
            None => reading.classify(code).map_or(Basis::Nothing, Basis::Classifier),
        }
    }
}
