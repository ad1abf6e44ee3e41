//! Reads this replica's copy of a lane's state.

use std::time::Duration;

use faultgate_core::{feed::access::Grant, model::text, state::State};
use faultgate_proto::v1::Condition;
use tokio::time::timeout;

use super::CallError;
use crate::lanes::Lane;

/// How long a call waits for this replica to load the journal, or to see the call's own effect.
const WAIT_MAX: Duration = Duration::from_secs(2);

/// What `look` finds in the lane's state. It fails if the replica has no state yet, and gets none soon.
pub(super) async fn read<T>(lane: &Lane, look: impl Fn(&State) -> T) -> Result<T, CallError> {
    let found = wait_for(lane, |state| Some(look(state))).await;
    found.ok_or_else(|| CallError::LaneNotReady {
        cause: lane.why_not_ready(),
    })
}

/// Looks at the lane's state after each frame, until `look` finds something or [`WAIT_MAX`] has passed.
pub(super) async fn wait_for<T>(lane: &Lane, look: impl Fn(&State) -> Option<T>) -> Option<T> {
    let mut frames = lane.hub.changes();
    let search = async {
        loop {
            if let Some(found) = lane.hub.read(|applied| look(&applied.state)).flatten() {
                return Some(found);
            }
            frames.changed().await.ok()?;
        }
    };
    timeout(WAIT_MAX, search).await.ok().flatten()
}

/// The condition with this id, whole. Another tenant's condition gets the same error as one that does not exist.
pub(super) async fn find_condition(lane: &Lane, grant: &Grant, id: &str) -> Result<Condition, CallError> {
    let found = read(lane, |state| state.find(id).map(|entry| state.view(entry))).await?;
    let visible = found.filter(|condition| grant.sees(condition));
    visible.ok_or_else(|| CallError::NoSuchCondition {
        id: text::name(id).into(),
    })
}

/// The same, but it also finds a condition that has ended, for as long as its incident keeps it.
pub(super) async fn find_kept_condition(lane: &Lane, grant: &Grant, id: &str) -> Result<Condition, CallError> {
    let find = |state: &State| match state.find(id) {
        Some(entry) => Some(state.view(entry)),
        None => state.find_ended(id),
    };
    let visible = read(lane, find).await?.filter(|condition| grant.sees(condition));
    visible.ok_or_else(|| CallError::ConditionNotKept {
        id: text::name(id).into(),
    })
}
