//! Whether a condition tells guards not to call its dependency. `docs/guard.md` has the main rules.
//!
//! A condition never holds if it names no dependency, names `_other`, or is a fold, which stands over scopes that
//! never failed.
//!
//! Some blocks refuse only some calls, as a full disk refuses only writes. So a block lets go at a success, and
//! holds again when a failure comes more than `success_quiet` after the last success. That gap doubles up to
//! `flap_quiet_max`. A probe may be a read, and end such a block. If a block of the category system comes back
//! within `flap_window`, it therefore starts as if a call had just worked. A block of another category holds again,
//! until it is flapping.

use faultgate_proto::journal::{ConditionKind, Progress};

use super::{Conditions, Key, timing};
use crate::{
    Millis,
    model::{names::ConditionNumber, settings::Rules},
    state::Entry,
};

/// Successes are reported late, so those that arrive this soon after a block opens may be from before it.
const LATE_SUCCESSES: Millis = 2000;

/// Whether a condition should hold now. Its description says whether subscribers were told so.
pub(crate) fn applies(Entry { description, progress }: &Entry, now: Millis, rules: &Rules) -> bool {
    // A fold stands over scopes that never failed.
    if description.folded || !Key::of(description).names_a_dependency() {
        return false;
    }
    match description.kind() {
        ConditionKind::Circuit => true,
        ConditionKind::Outage => timing::throttled_until(progress.timing, now).is_some(),
        ConditionKind::Block => !some_calls_work(progress, rules),
        _ => false,
    }
}

/// Whether a success that arrives now shows that a block lets calls through. One that is flapping takes any success
/// for that, or it would wait out its quiet while it holds, and then come back.
pub(crate) fn heeds_a_success(entry: &Entry, now: Millis) -> bool {
    entry.description.flapping || now >= entry.description.first_seen + LATE_SUCCESSES
}

/// Whether a block's failures have successes among them. The gap that is allowed doubles each time that it has
/// proved too short, so that a block which refuses only some calls does not hold and let go for ever.
fn some_calls_work(progress: &Progress, rules: &Rules) -> bool {
    let doubled = rules
        .success_quiet
        .0
        .saturating_mul(1 << progress.needless_holds.min(32));
    let gap_allowed = doubled.min(rules.flap_quiet_max.max(rules.success_quiet).0);
    progress.worked_at != 0 && progress.last_seen <= progress.worked_at + gap_allowed
}

impl Conditions {
    /// Something has worked in spite of the condition. Only a block remembers that.
    pub(crate) fn note_working(&mut self, number: ConditionNumber, now: Millis) {
        let is_block = |entry: &&Entry| entry.description.kind() == ConditionKind::Block;
        let Some(is_holding) = self.get(number).filter(is_block).map(|entry| entry.description.hold) else {
            return;
        };
        if let Some(progress) = self.progress_mut(number) {
            let held_again = is_holding && progress.worked_at != 0;
            progress.needless_holds = progress.needless_holds.saturating_add(held_again.into());
            progress.worked_at = now;
            if is_holding {
                progress.released_at = now;
            }
        }
    }

    /// The open circuits of a service, environment and dependency, in any scope.
    pub(crate) fn circuits_of(&self, key: &Key<'_>) -> impl Iterator<Item = &Entry> + use<'_> {
        let numbers = self.index.dependencies.circuits_of(key);
        numbers.filter_map(|number| self.get(number))
    }
}
