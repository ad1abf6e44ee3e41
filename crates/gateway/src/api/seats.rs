//! Caps the subscribers of a replica, in all and for each token.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use tonic::Status;

use crate::{auth::Caller, config::Api};

#[derive(Clone, Default)]
pub(crate) struct Seats(Arc<Mutex<Taken>>);

#[derive(Default)]
struct Taken {
    all: usize,
    by_token: HashMap<Arc<str>, usize>,
}

/// Frees its place when dropped.
pub(super) struct Seat(Seats, Option<Arc<str>>);

impl Seats {
    pub(super) fn take(&self, caller: &Caller, caps: &Api) -> Result<Seat, Status> {
        let mut taken = self.0.lock();
        if taken.all >= caps.subscribers_max {
            return Err(Status::resource_exhausted(
                "too many subscribers; add replicas or raise api.subscribers_max",
            ));
        }
        if let Some(token) = &caller.token {
            let own = taken.by_token.get(token).copied().unwrap_or(0);
            if own >= caps.subscribers_per_token_max {
                let advice = "close one, or raise api.subscribers_per_token_max";
                return Err(Status::resource_exhausted(format!(
                    "this token has {own} subscriptions already; {advice}"
                )));
            }
            taken.by_token.insert(Arc::clone(token), own + 1);
        }
        taken.all += 1;
        Ok(Seat(self.clone(), caller.token.clone()))
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut taken = self.0.0.lock();
        taken.all -= 1;
        if let Some((token, own @ 2..)) = self.1.as_ref().and_then(|token| taken.by_token.remove_entry(token)) {
            taken.by_token.insert(token, own - 1);
        }
    }
}
