//! The keys of history's rows, and an estimate of the memory that each row takes.

use faultgate_proto::journal::{Fix, HistoryEntry, HistoryKey, OpenSuggestions, SuggestionsKey};

use crate::state::Row;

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
