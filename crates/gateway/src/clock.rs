//! The wall clock, which tests replace.

use std::{
    sync::Arc,
    time::{SystemTime, UNIX_EPOCH},
};

/// Tells the time in milliseconds since the Unix epoch.
#[derive(Clone)]
pub(crate) struct Clock(pub Arc<dyn Fn() -> u64 + Send + Sync>);

impl Clock {
    pub(crate) fn system() -> Self {
        Self(Arc::new(|| {
            let since_epoch = SystemTime::now().duration_since(UNIX_EPOCH);
            since_epoch.unwrap_or_default().as_millis() as u64
        }))
    }

    pub(crate) fn now(&self) -> u64 {
        (self.0)()
    }
}
