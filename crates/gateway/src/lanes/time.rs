//! A lane's own time, which comes from NATS and not from this machine's clock.

use faultgate_core::{
    Millis,
    journal::lane_clock::{LaneClock, Stamp},
};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::clock::Clock;

/// The time of a lane, as one replica knows it. [`LaneClock`] has the rule.
pub(super) struct LaneTime {
    /// Where the steady clock starts.
    started: Instant,
    /// `None` until NATS has given a timestamp.
    known: Mutex<Option<LaneClock>>,
    /// Dates what a replica says before then, such as that NATS is down. Nothing that is stored depends on it.
    wall: Clock,
}

impl LaneTime {
    pub(super) fn new(wall: Clock) -> Self {
        Self {
            started: Instant::now(),
            known: Mutex::default(),
            wall,
        }
    }

    pub(super) fn now(&self) -> Millis {
        let known = *self.known.lock();
        known.map_or_else(|| self.wall.now(), |clock| clock.now(self.steady(Instant::now())))
    }

    /// Takes the timestamp of the journal's newest message, however old, if nothing better is known.
    pub(super) fn start_from(&self, time: Millis) {
        let steady = self.steady(Instant::now());
        let mut known = self.known.lock();
        if known.is_none_or(|clock| clock.now(steady) < time) {
            *known = Some(LaneClock::showing(time, steady));
        }
    }

    /// Takes the timestamp of a journal message that has only just been stored.
    pub(super) fn hear(&self, time: Millis) {
        let now = Instant::now();
        self.correct(self.stamp(time, now, now));
    }

    /// Goes on from the time in the lane's state, as far as `stamp` allows.
    pub(super) fn take_over(&self, stored: Millis, stamp: Stamp) {
        let mut clock = LaneClock::showing(stored, self.steady(Instant::now()));
        clock.correct(stamp);
        *self.known.lock() = Some(clock);
    }

    pub(super) fn correct(&self, stamp: Stamp) {
        self.known
            .lock()
            .get_or_insert(LaneClock::showing(stamp.time, stamp.latest))
            .correct(stamp);
    }

    /// The time at which to count input with this timestamp.
    pub(super) fn admit(&self, time: Millis) -> Millis {
        let steady = self.steady(Instant::now());
        self.known
            .lock()
            .as_mut()
            .map_or(time, |clock| clock.admit(time, steady))
    }

    /// A timestamp that NATS made between two moments.
    pub(super) fn stamp(&self, time: Millis, earliest: Instant, latest: Instant) -> Stamp {
        Stamp {
            time,
            earliest: self.steady(earliest),
            latest: self.steady(latest),
        }
    }

    fn steady(&self, at: Instant) -> Millis {
        at.duration_since(self.started).as_millis() as Millis
    }
}
