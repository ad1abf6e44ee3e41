//! The failure that history is asked about.

use faultgate_proto::{
    journal::{HistoryKey, SuggestionsKey},
    v1::{Condition, Failure},
};

use crate::{
    Millis,
    explain::line::{cut, one_line},
    model::text,
    triage::{Evidence, Triage},
};

const MESSAGE_BYTES_MAX: usize = 240;

/// One failure, as history knows it.
#[derive(Clone, Debug)]
pub struct Subject {
    pub(crate) key: SuggestionsKey,
    pub(crate) correlation_id: String,
    pub(crate) message: String,
    /// When its condition opened. What history first saw since then is the failure itself.
    pub(super) since: Millis,
}

impl Subject {
    /// A failure that may or may not have been reported. Its service is final.
    pub fn of_failure(triage: &Triage, failure: &Failure) -> Self {
        let verdict = triage.judge(&failure.service, &Evidence::of(failure));
        let component = failure.fallback.as_ref().filter(|_| failure.fingerprint.is_empty());
        let fingerprint = component.map_or(verdict.fingerprint, |fallback| {
            triage.safe_name(&fallback.component, text::name)
        });
        let mut sample = Failure {
            code: verdict.code.into(),
            fingerprint: fingerprint.into(),
            ..failure.clone()
        };
        triage.sanitize(&mut sample);
        Self::of_sample(triage, &sample, &text::scope(&failure.scope), Millis::MAX)
    }

    /// A condition's latest failure.
    pub fn of_condition(triage: &Triage, condition: &Condition) -> Self {
        let since = condition.first_seen.map_or(0, |time| time.millis());
        Self::of_sample(
            triage,
            &condition.sample.clone().unwrap_or_default(),
            &condition.scope,
            since,
        )
    }

    pub(crate) fn of_sample(triage: &Triage, sample: &Failure, scope: &str, since: Millis) -> Self {
        let fingerprint = match &*sample.fingerprint {
            "" => triage.fingerprint(&Evidence::of(sample)),
            given => given.into(),
        };
        let history_key = HistoryKey {
            service: sample.service.clone(),
            code: sample.code.clone(),
            fingerprint,
        };
        let stage = sample
            .work
            .as_ref()
            .map(|work| text::name(&work.stage).into())
            .unwrap_or_default();
        let words = one_line(text::prefix(&sample.message, 2 * MESSAGE_BYTES_MAX));
        Self {
            key: SuggestionsKey {
                service: sample.service.clone(),
                scope: scope.into(),
                stage,
                history_key: Some(history_key),
            },
            correlation_id: sample.correlation_id.clone(),
            message: if words.len() > MESSAGE_BYTES_MAX {
                cut(text::prefix(&words, MESSAGE_BYTES_MAX))
            } else {
                words
            },
            since,
        }
    }
}

/// The key of the history entry that open suggestions belong to.
pub(crate) fn history_key_of(key: &SuggestionsKey) -> HistoryKey {
    key.history_key.clone().unwrap_or_default()
}
