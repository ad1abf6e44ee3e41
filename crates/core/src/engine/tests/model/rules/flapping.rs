//! Conditions that keep coming back.

use faultgate_proto::v1::{EndReason, Tier};

use super::{
    MINUTE, Model, SECOND, Time,
    conditions::{Key, Kind},
};

const FLAP_AFTER: usize = 3;
const FLAP_WINDOW: Time = 5 * MINUTE;
const QUIET_TO_END: Time = 30 * SECOND;

/// When a condition that had ended opened again.
pub(super) struct Comebacks {
    pub key: Key,
    times: Vec<Time>,
    pub forgotten_at: Time,
}

/// A condition that comes back with another severity, or a fallback in another tier, is the same one.
fn likeness(key: &Key) -> Key {
    Key {
        tier: Tier::Unspecified,
        silent: false,
        ..key.clone()
    }
}

impl Model {
    /// Only a standing condition can flap, and only after an end that its producer reported.
    pub(super) fn watch_for_comeback(&mut self, ended: &Key, reason: EndReason) {
        use EndReason::{GaveUp, Interrupted, Reconnected, Recovered};
        let can_flap = ![Kind::OneOff, Kind::Pause].contains(&ended.kind);
        if !can_flap || ![Recovered, GaveUp, Interrupted, Reconnected].contains(&reason) {
            return;
        }
        let key = likeness(ended);
        let forgotten_at = self.now + FLAP_WINDOW;
        match self.comebacks.iter_mut().find(|comebacks| comebacks.key == key) {
            Some(comebacks) => comebacks.forgotten_at = forgotten_at,
            None => self.comebacks.push(Comebacks {
                key,
                times: Vec::new(),
                forgotten_at,
            }),
        }
    }

    /// Says whether the condition that opens now is flapping: it has reopened three times in five minutes.
    pub(super) fn count_comeback(&mut self, opened: &Key) -> bool {
        let now = self.now;
        let key = likeness(opened);
        let Some(comebacks) = self.comebacks.iter_mut().find(|comebacks| comebacks.key == key) else {
            return false;
        };
        comebacks.times.push(now);
        comebacks.forgotten_at = now + FLAP_WINDOW;
        comebacks
            .times
            .iter()
            .filter(|&&time| now - time <= FLAP_WINDOW)
            .count()
            >= FLAP_AFTER
    }

    /// A flapping condition stands for 30 s after its first recovery. Whatever renews it cancels that end.
    pub(super) fn end_unless_flapping(&mut self, key: &Key, reason: EndReason) {
        let end = (self.now + QUIET_TO_END, reason);
        match self.find(key) {
            Some(condition) if condition.flapping => {
                condition.delayed_end.get_or_insert(end);
                self.note("flapping: the end waits");
            }
            _ => self.end(key, reason),
        }
    }
}
