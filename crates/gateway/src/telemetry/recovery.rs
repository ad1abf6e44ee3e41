//! The recovery ratio of the last 15 minutes.

use std::collections::VecDeque;

const SLOT_MS: u64 = 15_000;
const SLOTS: u64 = 60;

/// The operations that ended lately, oldest first.
#[derive(Default)]
pub(super) struct Window(VecDeque<Slot>);

struct Slot {
    number: u64,
    recovered: f64,
    ended: f64,
}

impl Window {
    pub(super) fn add(&mut self, now_ms: u64, recovered: bool, ended: f64) {
        let (number, recovered) = (now_ms / SLOT_MS, if recovered { ended } else { 0.0 });
        match self.0.back_mut() {
            // A clock that steps back adds to the newest slot, which keeps the slots in order.
            Some(slot) if slot.number >= number => {
                slot.recovered += recovered;
                slot.ended += ended;
            }
            _ => self.0.push_back(Slot {
                number,
                recovered,
                ended,
            }),
        }
    }

    /// Forgets what is too old. With nothing left the ratio is NaN, since 0 and 1 would both mislead.
    pub(super) fn ratio(&mut self, now_ms: u64) -> f64 {
        while self
            .0
            .front()
            .is_some_and(|slot| slot.number + SLOTS <= now_ms / SLOT_MS)
        {
            self.0.pop_front();
        }
        self.0.iter().map(|slot| slot.recovered).sum::<f64>() / self.0.iter().map(|slot| slot.ended).sum::<f64>()
    }
}
