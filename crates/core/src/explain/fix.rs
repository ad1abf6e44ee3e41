//! Fixes: what someone did about a failure, and how often it worked.

use faultgate_proto::journal::{Fix, HistoryEntry};

use super::line::{cut, one_line};
use crate::triage::Triage;

const FIX_CHARS_MAX: usize = 120;
/// When a history entry has this many fixes, the least useful one makes way.
const FIXES_MAX: usize = 12;
/// A fix remembers the latest scopes that wrote it.
const FIX_SCOPES_MAX: usize = 4;
/// Starts the id of a fix in a producer's own words.
pub(crate) const NOTE_ID: &str = "fix.";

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

/// The counts that `entry` keeps for `fix`. They start at zero if the fix is new to it.
pub(crate) fn record_of<'a>(entry: &'a mut HistoryEntry, fix: &Fix) -> &'a mut Fix {
    let fixes = &mut entry.fixes;
    let mut record = match fixes.iter().position(|known| known.id == fix.id) {
        Some(at) => fixes.remove(at),
        None => Fix {
            id: fix.id.clone(),
            text: fix.text.clone(),
            ..Fix::default()
        },
    };
    record.scopes.retain(|scope| !fix.scopes.contains(scope));
    record.scopes.extend_from_slice(&fix.scopes);
    let excess = record.scopes.len().saturating_sub(FIX_SCOPES_MAX);
    record.scopes.drain(..excess);

    if fixes.len() >= FIXES_MAX {
        drop_least_useful(fixes);
    }
    let at = fixes.len();
    fixes.push(record);
    &mut fixes[at]
}

/// Fixes are in the order of their last use, so of equals the stalest goes.
fn drop_least_useful(fixes: &mut Vec<Fix>) {
    let usefulness = |&at: &usize| (fixes[at].worked, fixes[at].applied > 0);
    if let Some(at) = (0..fixes.len()).min_by_key(usefulness) {
        fixes.remove(at);
    }
}
