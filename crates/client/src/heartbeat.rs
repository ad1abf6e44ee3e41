//! Signs of life.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use faultgate_proto::v1::{self, record::Kind};
use tokio::task::AbortHandle;

use crate::{backoff::WAIT_MAX, lock::lock, reporter::Reporter};

/// The gateway expects none more often.
const INTERVAL_MIN: Duration = Duration::from_millis(100);

/// Beats for as long as it lives, so keep it in the task that it speaks for.
///
/// End it with [`stop`](Self::stop). If it is merely dropped, as by a panic or an early return,
/// the beats cease and the gateway opens `PRODUCER_SILENT`.
#[derive(Debug)]
#[must_use = "dropping it stops the beats, and the gateway then reports the component as silent"]
pub struct Heartbeat {
    reporter: Reporter,
    /// Taken by `stop`. Beats are queued under this lock, so that none can follow the last.
    beat: Arc<Mutex<Option<v1::Heartbeat>>>,
    task: AbortHandle,
}

impl Reporter {
    /// Beats now and then every `interval`, from 100 ms to a day. Give each replica's component its own name.
    pub fn heartbeat(&self, component: &str, interval: Duration) -> Heartbeat {
        let interval = interval.clamp(INTERVAL_MIN, WAIT_MAX);
        let beat = v1::Heartbeat {
            scope: self.below(""),
            component: component.into(),
            interval: Some(interval.into()),
            ..v1::Heartbeat::default()
        };
        self.push(Kind::Heartbeat(beat.clone()));
        let beat = Arc::new(Mutex::new(Some(beat)));
        let reporter = self.clone();
        let shared = Arc::clone(&beat);
        let task = self.runtime().spawn(async move {
            loop {
                tokio::time::sleep(interval).await;
                if let Some(beat) = &*lock(&shared) {
                    reporter.push(Kind::Heartbeat(beat.clone()));
                }
            }
        });
        Heartbeat {
            reporter: self.clone(),
            beat,
            task: task.abort_handle(),
        }
    }
}

impl Heartbeat {
    /// Says that the component stops on purpose. Flush the reporter before exiting.
    pub fn stop(self) {
        let beat = lock(&self.beat).take();
        if let Some(beat) = beat {
            self.reporter
                .push(Kind::Heartbeat(v1::Heartbeat { stopping: true, ..beat }));
        }
    }
}

impl Drop for Heartbeat {
    fn drop(&mut self) {
        self.task.abort();
    }
}
