//! Reads the config, tokens and certificates again on SIGHUP, or when one of their files changes.

use std::{sync::Arc, time::Duration};

use faultgate_core::triage::Policy;
use faultgate_proto::v1::TroubleKind;
use tokio::{signal::unix::Signal, sync::watch::Sender, time::sleep};
use tokio_rustls::TlsAcceptor;
use tracing::{info, warn};

use super::{Config, Sources, is_set};
use crate::{
    auth::{Keys, tls},
    lanes::Lane,
};

/// Files are read rather than watched, which also sees Kubernetes swap the link of a ConfigMap or Secret.
const LOOK_EVERY: Duration = Duration::from_secs(1);
/// They must stay the same for this long, so that one that is half written is not taken for meant.
const SETTLE: Duration = Duration::from_millis(200);

/// The parts of a gateway that can be replaced while it runs.
pub(crate) struct Live {
    pub policy: Sender<Arc<Policy>>,
    pub keys: Sender<Arc<Keys>>,
    pub tls: Sender<Option<TlsAcceptor>>,
}

impl Live {
    pub(crate) fn load(config: &Config) -> Result<Self, String> {
        Ok(Self {
            policy: Sender::new(config.policy()?.into()),
            keys: Sender::new(Keys::load(&config.auth)?.into()),
            tls: Sender::new(tls::load(&config.tls)?),
        })
    }

    /// Runs for as long as the process. `started` is the config that it started with.
    pub(crate) async fn keep_fresh(
        self,
        sources: Sources,
        started: Config,
        mut hang_up: Signal,
        lanes: Vec<Arc<Lane>>,
    ) {
        let Config { auth, tls, .. } = &started;
        let named = [
            &auth.tokens_file,
            &auth.jwt_key_file,
            &tls.cert_file,
            &tls.key_file,
            &tls.client_ca_file,
        ];
        let files: Vec<_> = named
            .into_iter()
            .filter(|path| is_set(path))
            .chain(&sources.config)
            .collect();
        let contents = || files.iter().map(|path| std::fs::read(path).ok()).collect::<Vec<_>>();
        // Nothing counts as seen, since a file may have changed since the start.
        let (mut seen, mut in_force) = (Vec::new(), started.clone());
        loop {
            let asked = tokio::select! {
                Some(()) = hang_up.recv() => true,
                () = sleep(LOOK_EVERY), if !files.is_empty() => false,
                else => return,
            };
            let found = contents();
            if !asked && (found == seen || (sleep(SETTLE).await, contents()).1 != found) {
                continue;
            }
            seen = found;

            // Each on its own: a mistake in the config must not keep a withdrawn token alive.
            let results = [
                Keys::load(auth).map(|keys| drop(self.keys.send_replace(keys.into()))),
                tls::load(tls).map(|acceptor| drop(self.tls.send_replace(acceptor))),
                sources
                    .load()
                    .and_then(|config| self.reconfigure(config, &mut in_force, &started, asked)),
            ];
            let causes: Vec<_> = results.into_iter().filter_map(Result::err).collect();
            let message = format!(
                "a file was refused and its old content stays: {}",
                causes.join("; ").replace('\n', "; ")
            );
            for health in lanes.iter().map(|lane| &lane.health) {
                health.set(TroubleKind::ConfigRefused, !causes.is_empty(), &message);
            }
        }
    }

    fn reconfigure(&self, config: Config, in_force: &mut Config, started: &Config, asked: bool) -> Result<(), String> {
        if asked || config != *in_force {
            self.policy.send_replace(config.policy()?.into());
            info!("reloaded the rules and limits");
            if started.needs_restart_for(&config) {
                warn!("settings other than rules, limits, codes, matches and redaction need a restart");
            }
        }
        *in_force = config;
        Ok(())
    }
}
