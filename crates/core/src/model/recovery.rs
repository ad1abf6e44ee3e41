//! The recovery rate: of the operations that failed and then ended, the share that recovered or fell back.

use std::collections::VecDeque;

use super::tally::Ending;

/// The endings that the rate is made of. The others say nothing of whether a retry works.
pub const RATED_ENDINGS: [Ending; 4] = [Ending::Recovered, Ending::FellBack, Ending::GaveUp, Ending::Abandoned];

const SLOT_MS: u64 = 15_000;
/// Together they make 15 minutes.
const SLOTS: u64 = 60;

/// The operations that ended in the last 15 minutes.
#[derive(Default)]
pub struct RecoveryWindow {
    /// The oldest first. A slot in which nothing ended is left out.
    slots: VecDeque<Slot>,
}

struct Slot {
    /// The time, divided by `SLOT_MS`.
    number: u64,
    recovered: f64,
    ended: f64,
}

impl RecoveryWindow {
    /// Counts operations that ended at `now_ms`, unless their ending is no part of the rate.
    pub fn add(&mut self, now_ms: u64, ending: Ending, operations: f64) {
        if !RATED_ENDINGS.contains(&ending) {
            return;
        }
        let number = now_ms / SLOT_MS;
        let was_served = matches!(ending, Ending::Recovered | Ending::FellBack);
        let recovered = if was_served { operations } else { 0.0 };
        match self.slots.back_mut() {
            // A clock that steps back adds to the newest slot, which keeps the slots in order.
            Some(slot) if slot.number >= number => {
                slot.recovered += recovered;
                slot.ended += operations;
            }
            _ => self.slots.push_back(Slot {
                number,
                recovered,
                ended: operations,
            }),
        }
    }

    /// Forgets the operations that are too old at `now_ms`.
    pub fn advance(&mut self, now_ms: u64) {
        let current = now_ms / SLOT_MS;
        while self.slots.front().is_some_and(|slot| slot.number + SLOTS <= current) {
            self.slots.pop_front();
        }
    }

    /// From 0 to 1. There is none while no operation has ended, since 0 and 1 would both mislead.
    pub fn rate(&self) -> Option<f64> {
        let recovered: f64 = self.slots.iter().map(|slot| slot.recovered).sum();
        let ended: f64 = self.slots.iter().map(|slot| slot.ended).sum();
        (ended > 0.0).then(|| recovered / ended)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE_MS: u64 = 60_000;

    fn rate_at(window: &mut RecoveryWindow, now_ms: u64) -> Option<f64> {
        window.advance(now_ms);
        window.rate()
    }

    #[test]
    fn the_rate_covers_fifteen_minutes() {
        let mut window = RecoveryWindow::default();
        window.add(0, Ending::Recovered, 7.0);
        window.add(10 * MINUTE_MS, Ending::GaveUp, 2.0);
        window.add(10 * MINUTE_MS, Ending::Abandoned, 1.0);
        assert_eq!(rate_at(&mut window, 15 * MINUTE_MS - 1), Some(0.7));
        assert_eq!(rate_at(&mut window, 15 * MINUTE_MS), Some(0.0));
        assert_eq!(rate_at(&mut window, 25 * MINUTE_MS), None);
    }

    #[test]
    fn what_a_fallback_served_counts_as_recovered() {
        let mut window = RecoveryWindow::default();
        window.add(0, Ending::FellBack, 3.0);
        window.add(0, Ending::GaveUp, 1.0);
        assert_eq!(window.rate(), Some(0.75));
    }

    #[test]
    fn endings_that_say_nothing_of_retries_do_not_count() {
        let mut window = RecoveryWindow::default();
        for ending in [Ending::Interrupted, Ending::Reconnected, Ending::Closed] {
            window.add(0, ending, 5.0);
        }
        assert_eq!(window.rate(), None);
        window.add(0, Ending::Recovered, 1.0);
        assert_eq!(window.rate(), Some(1.0));
    }

    #[test]
    fn a_clock_that_steps_back_loses_nothing() {
        let mut window = RecoveryWindow::default();
        window.add(20 * MINUTE_MS, Ending::Recovered, 1.0);
        window.add(0, Ending::GaveUp, 1.0);
        assert_eq!(rate_at(&mut window, 21 * MINUTE_MS), Some(0.5));
    }
}
