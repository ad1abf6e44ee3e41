//! Components that stop beating.

use faultgate_proto::v1::{Category, EndReason, Heartbeat, Tier};

use super::{
    Model, SECOND, Time,
    conditions::{Key, Kind},
};

const MISSED_BEATS: u64 = 3;
const USUAL_INTERVAL: Time = 30 * SECOND;
const SHORTEST_INTERVAL: Time = 100;

/// A component whose next beat is awaited.
pub(super) struct Component {
    /// The condition that it opens. Its fingerprint is the component's name.
    pub silence: Key,
    pub silent_at: Time,
}

impl Model {
    pub(super) fn receive_heartbeat(&mut self, service: &str, beat: &Heartbeat) {
        let silence = Key {
            service: service.into(),
            scope: beat.scope.clone(),
            category: Category::System,
            code: "PRODUCER_SILENT".into(),
            fingerprint: beat.component.clone(),
            tier: Tier::B,
            kind: Kind::Silence,
            ..Key::default()
        };
        self.components.retain(|component| component.silence != silence);
        if beat.stopping {
            return self.end(&silence, EndReason::Closed);
        }
        self.end_unless_flapping(&silence, EndReason::Recovered);
        let interval = beat
            .interval
            .map_or(USUAL_INTERVAL, |interval| interval.millis().max(SHORTEST_INTERVAL));
        self.components.push(Component {
            silence,
            silent_at: self.now + MISSED_BEATS * interval,
        });
    }

    pub(super) fn report_silent_components(&mut self) {
        let now = self.now;
        let silent: Vec<_> = self
            .components
            .extract_if(.., |component| component.silent_at <= now)
            .collect();
        for component in silent {
            self.open_or_renew(&component.silence);
        }
    }
}
