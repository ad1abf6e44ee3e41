//! Keeps an owner with much to do from holding its thread, at next to no cost for each short message.

use std::time::Duration;

use tokio::time::Instant;

/// The records that the engine reads at a time.
pub(super) const SLICE_RECORDS: usize = 32;
/// The clock is read after about this many bytes of input.
const LOOK_AFTER_BYTES: usize = 2 << 10;
/// What a message counts for beyond its payload, so that a few tiny ones lead to a look as well.
const MESSAGE_BYTES: usize = 128;
/// How long the owner works before other tasks get the thread.
const TURN: Duration = Duration::from_millis(2);

#[cfg(test)]
thread_local! {
    /// How far each look moves the virtual clock, for tests of an engine that is slow.
    pub(crate) static SLOWNESS: std::cell::Cell<Duration> = const { std::cell::Cell::new(Duration::ZERO) };
}

pub(super) struct Pace {
    bytes_since_look: usize,
    turn_began: Instant,
}

impl Pace {
    pub(super) fn new() -> Self {
        Self {
            bytes_since_look: 0,
            turn_began: Instant::now(),
        }
    }

    /// Counts a message that was read, and says whether it is time to look at the clock.
    pub(super) fn look_due(&mut self, payload: &[u8]) -> bool {
        self.bytes_since_look += MESSAGE_BYTES + payload.len();
        self.bytes_since_look >= LOOK_AFTER_BYTES
    }

    /// Lets other tasks run if the owner has had its turn, and says whether it did.
    pub(super) async fn look(&mut self) -> bool {
        #[cfg(test)]
        if !SLOWNESS.get().is_zero() {
            tokio::time::advance(SLOWNESS.get()).await;
        }
        self.bytes_since_look = 0;
        if self.turn_began.elapsed() < TURN {
            return false;
        }
        self.give_way().await;
        true
    }

    /// Lets other tasks run, and begins a new turn.
    pub(super) async fn give_way(&mut self) {
        tokio::task::yield_now().await;
        self.turn_began = Instant::now();
    }
}
