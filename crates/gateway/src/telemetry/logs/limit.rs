//! Limits how often each place in the code may log. `tracing-subscriber` has no such layer.

use std::{collections::HashMap, num::NonZeroU32, sync::Arc};

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use parking_lot::Mutex;
use tracing::{Event, Subscriber, callsite::Identifier};
use tracing_subscriber::layer::{Context, Layer};

/// The target of the lines that say how many others were dropped. These are never dropped themselves.
pub(super) const REPORT_TARGET: &str = "faultgate::dropped_logs";

const BURST: NonZeroU32 = NonZeroU32::new(20).unwrap();
const QUOTA: Quota = Quota::per_second(NonZeroU32::MIN).allow_burst(BURST);

/// Clones share their counts.
#[derive(Clone, Default)]
pub(super) struct RateLimit {
    callsites: Arc<Mutex<HashMap<Identifier, Callsite>>>,
}

struct Callsite {
    /// Names the file and line.
    name: &'static str,
    limiter: DefaultDirectRateLimiter,
    dropped: u64,
}

impl RateLimit {
    /// Logs how many lines each place has lost since the last call.
    pub(super) fn report_dropped(&self) {
        let mut counts = Vec::new();
        for callsite in self.callsites.lock().values_mut() {
            if callsite.dropped > 0 {
                counts.push((callsite.name, std::mem::take(&mut callsite.dropped)));
            }
        }
        for (source, dropped) in counts {
            tracing::warn!(target: REPORT_TARGET, source, dropped, "repeated log lines were dropped");
        }
    }
}

impl<S: Subscriber> Layer<S> for RateLimit {
    fn event_enabled(&self, event: &Event<'_>, _: Context<'_, S>) -> bool {
        let metadata = event.metadata();
        if metadata.target() == REPORT_TARGET {
            return true;
        }
        let mut callsites = self.callsites.lock();
        let callsite = callsites.entry(metadata.callsite()).or_insert_with(|| Callsite {
            name: metadata.name(),
            limiter: RateLimiter::direct(QUOTA),
            dropped: 0,
        });
        let allowed = callsite.limiter.check().is_ok();
        if !allowed {
            callsite.dropped += 1;
        }
        allowed
    }
}
