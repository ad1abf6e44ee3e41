//! Notices a component that has stopped beating.

use faultgate_proto::{
    journal::{Nature, Timing, Tracker, TrackerKey, TrackerKind},
    v1::{Category, EndReason, Failure, Heartbeat, Tier},
};

use super::{Engine, index::Key};
use crate::{Millis, state::Row, text, units::Span};

const MISSES: u64 = 3;
const INTERVAL_DEFAULT: Millis = 30_000;
const INTERVAL_MIN: Millis = 100;
/// What producers get, beyond their usual time, to find the bus again after an outage.
const RECONNECT_GRACE: Millis = 5_000;

impl Engine {
    pub(super) fn handle_beat(&mut self, service: &str, beat: &Heartbeat) {
        let (scope, name) = (text::scope(&beat.scope).into(), text::name(&beat.component).into());
        let key = TrackerKey { kind: TrackerKind::Beat.into(), service: service.into(), scope, name };
        self.take_tracker(&key);
        match self.index.find(&silence(&key)) {
            Some(number) if beat.stopping => self.end(number, EndReason::Closed),
            Some(number) => self.end_unless_flapping(number, EndReason::Recovered),
            None => {}
        }
        if !beat.stopping {
            let interval = beat.interval.map(|span| span.millis()).filter(|&span| span > 0).unwrap_or(INTERVAL_DEFAULT);
            let interval = interval.max(INTERVAL_MIN);
            let due = self.now() + MISSES * interval;
            self.keep_tracker(Tracker { key: Some(key), due, interval, ..Tracker::default() });
        }
    }

    pub(super) fn miss_beats(&mut self, beat: &Tracker) {
        let key = beat.key();
        let who = if key.name.is_empty() { &key.service } else { &key.name };
        let message = format!("{who} missed {MISSES} heartbeats, which were due every {}", Span(beat.interval));
        self.raise(&silence(&key), Failure { message, retryable: Some(true), ..Failure::default() }, Timing::default());
    }

    /// Says that input could not be read until `now`, so beats missed before then prove nothing.
    pub fn excuse_silence(&mut self, now: Millis) {
        let first = TrackerKey { kind: TrackerKind::Beat.into(), ..TrackerKey::default() };
        let beats = self.state.trackers.range(first..).map(Row::key).take_while(|key| key.kind() == TrackerKind::Beat);
        for key in beats.collect::<Vec<_>>() {
            if let Some(beat) = self.take_tracker(&key) {
                self.keep_tracker(Tracker {
                    due: beat.due.max(now + RECONNECT_GRACE + MISSES * beat.interval),
                    ..beat
                });
            }
        }
    }
}

fn silence(beat: &TrackerKey) -> Key<'_> {
    Key {
        service: &beat.service,
        scope: &beat.scope,
        category: Category::System,
        code: "PRODUCER_SILENT",
        fingerprint: &beat.name,
        tier: Tier::B,
        nature: Nature::Silence,
        silent: false,
        folded: false,
    }
}
