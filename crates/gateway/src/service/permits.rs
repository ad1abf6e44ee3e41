//! Caps the subscribers of a replica, in all and for each token.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;

use crate::{auth::Caller, config::Api};

/// Gives out one permit for each open subscription.
#[derive(Default)]
pub(crate) struct SubscriberPermits {
    counts: Arc<Mutex<Counts>>,
}

/// How many permits are out.
#[derive(Default)]
struct Counts {
    all: usize,
    by_token: HashMap<Arc<str>, usize>,
}

/// Counts as one subscriber until it is dropped.
pub(super) struct SubscriberPermit {
    counts: Arc<Mutex<Counts>>,
    token: Option<Arc<str>>,
}

/// The cap that one more subscriber would pass.
#[derive(Debug, thiserror::Error)]
pub(crate) enum NoPermit {
    #[error("too many subscribers; add replicas or raise api.subscribers_max")]
    Replica,
    #[error("this token has {open} subscriptions already; close one, or raise api.subscribers_per_token_max")]
    Token { open: usize },
}

impl SubscriberPermits {
    pub(super) fn acquire(&self, caller: &Caller, caps: &Api) -> Result<SubscriberPermit, NoPermit> {
        let mut counts = self.counts.lock();
        if counts.all >= caps.subscribers_max {
            return Err(NoPermit::Replica);
        }
        if let Some(token) = &caller.token {
            let open = counts.by_token.get(token).copied().unwrap_or(0);
            if open >= caps.subscribers_per_token_max.of(&caller.grant) {
                return Err(NoPermit::Token { open });
            }
            counts.by_token.insert(Arc::clone(token), open + 1);
        }
        counts.all += 1;
        Ok(SubscriberPermit {
            counts: Arc::clone(&self.counts),
            token: caller.token.clone(),
        })
    }
}

impl Drop for SubscriberPermit {
    fn drop(&mut self) {
        let mut counts = self.counts.lock();
        counts.all -= 1;
        let Some(token) = self.token.take() else { return };
        let open = counts.by_token.remove(&token).unwrap_or(0);
        if open > 1 {
            counts.by_token.insert(token, open - 1);
        }
    }
}
