//! Waits between tries.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

/// The gateway counts no wait beyond this.
pub(crate) const WAIT_MAX: Duration = Duration::from_secs(86_400);

/// Doubles from `first` to `longest`, and adds up to as much again as jitter.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Backoff {
    pub first: Duration,
    pub longest: Duration,
}

impl Backoff {
    /// For our own links. Several tries fit in the 30 s for which an id deduplicates.
    pub(crate) const LINK: Self = Self {
        first: Duration::from_millis(100),
        longest: Duration::from_secs(2),
    };
    /// For a producer's own work.
    pub(crate) const WORK: Self = Self {
        first: Duration::from_secs(1),
        longest: Duration::from_secs(30),
    };

    pub(crate) fn start(self) -> Waits {
        let first = self.first.clamp(Duration::from_millis(1), WAIT_MAX);
        let builder = ExponentialBuilder::new()
            .with_min_delay(first)
            .with_max_delay(self.longest.clamp(first, WAIT_MAX));
        Waits(builder.with_jitter().without_max_times().build())
    }
}

#[derive(Debug)]
pub(crate) struct Waits(ExponentialBackoff);

impl Waits {
    pub(crate) fn next(&mut self) -> Duration {
        self.0.next().unwrap_or(WAIT_MAX)
    }
}
