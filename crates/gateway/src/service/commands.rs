//! Sends commands to a lane's owner. They go through the input stream, as records do.

use faultgate_core::state::State;
use faultgate_proto::journal::{Control, control::Command};
use prost::Message;

use super::{CallError, reading};
use crate::{ingest, lanes::Lane};

/// Stores a command, and returns its sequence in the input stream.
pub(super) async fn send(lane: &Lane, command: Command, message_id: &str) -> Result<u64, CallError> {
    let payload = Control { command: Some(command) }.encode_to_vec();
    let stored = ingest::store(lane, &lane.bus.layout.control, payload.into(), message_id).await?;
    Ok(stored.sequence)
}

/// Stores a command, and waits a little for this replica to show its effect.
pub(super) async fn send_and_wait(lane: &Lane, command: Command, message_id: &str) -> Result<(), CallError> {
    let sequence = send(lane, command, message_id).await?;
    let is_handled = |state: &State| state.summary.input.filter(|input| input.sequence >= sequence);
    // It is stored, so it will take effect even if the owner is slow to show it.
    reading::wait_for(lane, is_handled).await;
    Ok(())
}
