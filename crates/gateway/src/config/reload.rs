//! Puts new rules and limits in force on SIGHUP or when the config file changes.

use std::{sync::Arc, time::Duration};

use faultgate_core::settings::Policy;
use faultgate_proto::v1::TroubleKind;
use tokio::{signal::unix::Signal, sync::watch, time::sleep};
use tracing::{info, warn};

use super::{Config, Sources};
use crate::lane::Lane;

/// The file is read rather than watched, which also sees Kubernetes swap the link of a ConfigMap.
const LOOK_EVERY: Duration = Duration::from_secs(1);
/// A file must stay the same for this long, so that one that is half written is not taken for meant.
const SETTLE: Duration = Duration::from_millis(200);

/// Runs for as long as the process. `started` is the config that it started with.
pub(crate) async fn watch(
    sources: Sources,
    started: Config,
    mut hang_up: Signal,
    policy: watch::Sender<Arc<Policy>>,
    lanes: Vec<Arc<Lane>>,
) {
    let content = || sources.config.as_ref().and_then(|path| std::fs::read(path).ok());
    // Nothing counts as seen, since the file may have changed since the start.
    let (mut seen, mut in_force) = (None, started.clone());
    loop {
        let asked = tokio::select! {
            Some(()) = hang_up.recv() => true,
            () = sleep(LOOK_EVERY), if sources.config.is_some() => false,
            else => return,
        };
        let found = content();
        if !asked {
            if found == seen {
                continue;
            }
            sleep(SETTLE).await;
            if found != content() {
                continue;
            }
        }
        seen = found;

        match sources.load().and_then(|config| Ok((config.policy()?, config))) {
            Ok((next, config)) => {
                if asked || config != in_force {
                    policy.send_replace(Arc::new(next));
                    info!("reloaded the rules and limits");
                    if started.needs_restart_for(&config) {
                        warn!("settings other than rules, limits, codes, matches and redaction need a restart");
                    }
                }
                in_force = config;
                lanes.iter().for_each(|lane| lane.health.clear(TroubleKind::ConfigRefused));
            }
            Err(cause) => {
                let message = format!("the config was refused and the old one stays: {}", cause.replace('\n', "; "));
                lanes.iter().for_each(|lane| lane.health.raise(TroubleKind::ConfigRefused, message.clone()));
            }
        }
    }
}
