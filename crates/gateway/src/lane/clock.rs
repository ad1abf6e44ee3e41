//! The wall clock, which tests replace.

use std::{
    sync::Arc,
    time::{SystemTime, UNIX_EPOCH},
};

use faultgate_core::Millis;

#[derive(Clone)]
pub(crate) struct Clock(pub Arc<dyn Fn() -> Millis + Send + Sync>);

impl Clock {
    pub(crate) fn system() -> Self {
        Self(Arc::new(|| SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as Millis)))
    }

    pub(crate) fn now(&self) -> Millis {
        (self.0)()
    }
}
