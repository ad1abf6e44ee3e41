//! What a lane remembers of failures once their conditions are gone, and what that adds to a report.
//!
//! A [`HistoryEntry`] counts one service, code and fingerprint, and holds its fixes. A [`OpenSuggestions`] is a failure
//! whose suggestions wait for an outcome. The engine writes both, and [`recall`] reads them.

mod recall;

use faultgate_proto::{
    journal::{Fix, HistoryEntry, HistoryKey, OpenSuggestions, SuggestionsKey},
    v1::{Condition, Failure},
};
pub use recall::{excerpt, recall};

use crate::{
    Millis,
    model::text,
    state::Row,
    triage::{Evidence, Triage},
};

const MESSAGE_BYTES_MAX: usize = 240;
const FIX_CHARS_MAX: usize = 120;
/// When a past has this many, the least useful one makes way.
const FIXES_MAX: usize = 12;
/// A fix remembers the latest scopes that wrote it.
const FIX_SCOPES_MAX: usize = 4;
/// Starts the id of a fix in a producer's own words.
pub(crate) const NOTE_ID: &str = "fix.";

/// One failure, as history knows it.
#[derive(Clone, Debug)]
pub struct Subject {
    pub(crate) key: SuggestionsKey,
    pub(crate) correlation_id: String,
    pub(crate) message: String,
    /// When its condition opened. What history first saw since then is the failure itself.
    since: Millis,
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
        let entry = HistoryKey {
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
                history_key: Some(entry),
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

/// The past that a case belongs to.
pub(crate) fn history_key_of(key: &SuggestionsKey) -> HistoryKey {
    key.history_key.clone().unwrap_or_default()
}

/// The fix that a producer's own words describe. The same words are the same fix, whatever their case.
pub(crate) fn note(triage: &Triage, words: &str, scope: &str) -> Option<Fix> {
    let mut text = one_line(&triage.sanitize_text(words, 8 * FIX_CHARS_MAX));
    if text.chars().count() > FIX_CHARS_MAX {
        text = cut(&text.chars().take(FIX_CHARS_MAX - 1).collect::<String>());
    }
    let hash = xxhash_rust::xxh3::xxh3_64(text.trim_end_matches('.').to_lowercase().as_bytes());
    let id = format!("{NOTE_ID}{:012x}", hash >> 16);
    (!text.is_empty()).then(|| Fix {
        id,
        text,
        scopes: vec![scope.into()],
        ..Fix::default()
    })
}

/// The record of `fix` with `past`, which starts at zero.
pub(crate) fn record_of<'a>(entry: &'a mut HistoryEntry, fix: &Fix) -> &'a mut Fix {
    let known = entry
        .fixes
        .iter()
        .position(|known| known.id == fix.id)
        .map(|at| entry.fixes.remove(at));
    let mut record = known.unwrap_or_else(|| Fix {
        id: fix.id.clone(),
        text: fix.text.clone(),
        ..Fix::default()
    });
    record.scopes.retain(|scope| !fix.scopes.contains(scope));
    record.scopes.extend_from_slice(&fix.scopes);
    record
        .scopes
        .drain(..record.scopes.len().saturating_sub(FIX_SCOPES_MAX));

    // They are in the order of their last use, so of equals the stalest goes.
    let least = entry
        .fixes
        .iter()
        .enumerate()
        .min_by_key(|(_, fix)| (fix.worked, fix.applied > 0));
    if let Some((at, _)) = least.filter(|_| entry.fixes.len() >= FIXES_MAX) {
        entry.fixes.remove(at);
    }
    let at = entry.fixes.len();
    entry.fixes.push(record);
    &mut entry.fixes[at]
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn cut(kept: &str) -> String {
    format!("{}…", kept.trim_end())
}

fn key_bytes(key: Option<&HistoryKey>) -> usize {
    key.map_or(0, |key| key.service.len() + key.code.len() + key.fingerprint.len())
}

impl Row for HistoryEntry {
    type Key = HistoryKey;

    fn key(&self) -> HistoryKey {
        self.key.clone().unwrap_or_default()
    }

    fn bytes(&self) -> usize {
        let scopes = |fix: &Fix| fix.scopes.iter().map(|scope| 32 + scope.len()).sum::<usize>();
        let fixes = self
            .fixes
            .iter()
            .map(|fix| 112 + fix.id.len() + fix.text.len() + scopes(fix));
        384 + 2 * key_bytes(self.key.as_ref()) + self.message.len() + self.scope.len() + fixes.sum::<usize>()
    }
}

impl Row for OpenSuggestions {
    type Key = SuggestionsKey;

    fn key(&self) -> SuggestionsKey {
        self.key.clone().unwrap_or_default()
    }

    fn bytes(&self) -> usize {
        let key = |key: &SuggestionsKey| {
            key.service.len() + key.scope.len() + key.stage.len() + key_bytes(key.history_key.as_ref())
        };
        let ids = self.suggestion_ids.iter().map(|id| 32 + id.len());
        512 + 2 * self.key.as_ref().map_or(0, key) + self.correlation_id.len() + ids.sum::<usize>()
    }
}
