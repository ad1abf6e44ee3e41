//! Finds the moment at which a lane's journal can be raised to this build's format.
//!
//! The owner lists the journal's consumers. The wait starts again when the lane changes owner, and after a look that
//! fails. A raised lane stays raised, even if its journal is deleted and a replica begins it again from memory.

use std::{sync::Arc, time::Duration};

use faultgate_core::journal::FORMAT;
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;
use tracing::{info, warn};

use super::lane::Lane;
use crate::bus::Log;

/// Listing a stream's readers is costly in a NATS cluster, so it is done no more often than needed.
const LOOK_EVERY_MAX: Duration = Duration::from_secs(60);
const LOOK_EVERY_MIN: Duration = Duration::from_millis(250);
/// A replica has no reader while it reconnects, so even a short wait takes several looks.
const LOOKS_PER_WAIT: u32 = 4;

/// Watches for replicas of older releases, in a task of its own, until it is dropped.
pub(super) struct UpgradeWatch(AbortOnDropHandle<()>);

impl UpgradeWatch {
    pub(super) fn start(lane: &Lane) -> Self {
        let journal = Arc::clone(&lane.bus.journal);
        let watching = until_no_older_reader(lane.name().to_owned(), journal, lane.replica.upgrade_after);
        Self(AbortOnDropHandle::new(tokio::spawn(watching)))
    }

    /// No older replica has read the journal for `nats.journal_upgrade_after`.
    pub(super) fn may_upgrade(&self) -> bool {
        self.0.is_finished()
    }
}

/// What one look showed.
#[derive(Clone, Copy, PartialEq)]
enum Readers {
    AllCurrent { since: Instant },
    OlderReplica,
    Unknown,
}

/// Returns once every look for `wait` has shown no older replica. It logs each change in what it sees.
async fn until_no_older_reader(lane: String, journal: Arc<dyn Log>, wait: Duration) {
    let pause = (wait / LOOKS_PER_WAIT).clamp(LOOK_EVERY_MIN, LOOK_EVERY_MAX);
    let mut last = None;
    loop {
        let readers = match journal.oldest_reader_format().await {
            Err(error) => {
                if last != Some(Readers::Unknown) {
                    warn!(lane, %error, "the journal keeps its older format, since its readers cannot be listed");
                }
                Readers::Unknown
            }
            Ok(Some(format)) if format < FORMAT => {
                if last != Some(Readers::OlderReplica) {
                    info!(
                        lane,
                        "the journal keeps its older format while a replica of an older release reads it"
                    );
                }
                Readers::OlderReplica
            }
            Ok(_) => match last {
                Some(Readers::AllCurrent { since }) if since.elapsed() >= wait => return,
                Some(clear @ Readers::AllCurrent { .. }) => clear,
                _ => {
                    info!(
                        lane,
                        "no older release reads the journal; its format will be raised in {wait:?}"
                    );
                    Readers::AllCurrent { since: Instant::now() }
                }
            },
        };
        last = Some(readers);
        sleep(pause).await;
    }
}
