//! Conditions that keep coming back.

use faultgate_proto::v1::{Category, EndReason, Tier};

use super::{
    MINUTE, Model, SECOND, Time,
    conditions::{Key, Kind},
};

const FLAP_AFTER: usize = 3;
const FLAP_WINDOW: Time = 5 * MINUTE;
const SHORTEST_QUIET: Time = 30 * SECOND;
const LONGEST_QUIET: Time = 15 * MINUTE;

/// When a condition that had recovered opened again.
#[derive(Default)]
pub(super) struct Comebacks {
    pub key: Key,
    times: Vec<Time>,
    /// `None` if it has opened since.
    recovered_at: Option<Time>,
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
    /// Ends a condition that works again. If it stood, a return within five minutes counts towards flapping.
    pub(super) fn end_as_recovered(&mut self, ended: &Key, reason: EndReason) {
        let can_flap = ![Kind::OneOff, Kind::Pause, Kind::Surge, Kind::Circuit].contains(&ended.kind) && !ended.folded;
        if can_flap && self.find(ended).is_some_and(|condition| !condition.was_never_down()) {
            let key = likeness(ended);
            let known = self.comebacks.extract_if(.., |comebacks| comebacks.key == key).next();
            self.comebacks.push(Comebacks {
                key,
                recovered_at: Some(self.now),
                forgotten_at: self.now + FLAP_WINDOW,
                ..known.unwrap_or_default()
            });
        }
        self.end(ended, reason);
    }

    /// The condition that has just opened is flapping if it has come back three times in five minutes.
    pub(super) fn count_comeback(&mut self, opened: &Key) {
        let now = self.now;
        let key = likeness(opened);
        let Some(comebacks) = self.comebacks.iter_mut().find(|comebacks| comebacks.key == key) else {
            return;
        };
        let Some(recovered_at) = comebacks.recovered_at.take() else {
            return;
        };
        comebacks.times.push(now);
        comebacks.times.retain(|&time| now - time <= FLAP_WINDOW);
        comebacks.forgotten_at = now + FLAP_WINDOW;
        if comebacks.times.len() >= FLAP_AFTER {
            self.find(opened).unwrap().flap_quiet = Some(SHORTEST_QUIET);
            self.lengthen_quiet(opened, now - recovered_at);
        }
        if opened.category == Category::System {
            self.note_working(opened, "hold: a system block that is back does not hold at first");
        }
    }

    /// A flapping condition has come back after `gap`, so the quiet that it needs doubles until it is twice that.
    pub(super) fn lengthen_quiet(&mut self, key: &Key, gap: Time) {
        while let Some(quiet) = &mut self.find(key).unwrap().flap_quiet
            && *quiet < LONGEST_QUIET.min(2 * gap)
        {
            *quiet = LONGEST_QUIET.min(2 * *quiet);
            let rule = if *quiet == LONGEST_QUIET {
                "flapping: the quiet is at its longest"
            } else {
                "flapping: the quiet doubles"
            };
            self.note(rule);
        }
    }

    /// After a recovery, a flapping condition stands until it has been quiet. Whatever renews it calls off that end.
    pub(super) fn end_unless_flapping(&mut self, key: &Key, reason: EndReason) {
        let now = self.now;
        let Some(condition) = self.find(key) else { return };
        match condition.flap_quiet {
            Some(quiet) => {
                condition.end_at(now + quiet, reason, now);
                self.note("flapping: the end waits");
                self.note_working(key, "hold: a flapping block lets go when it recovers");
            }
            None => self.end_as_recovered(key, reason),
        }
    }
}
