//! Sends commands to a lane's owner. They go through the input stream, as records do.

use faultgate_core::state::State;
use faultgate_proto::journal::{Control, DismissNotes, control::Command};
use futures_util::future::try_join_all;
use prost::Message;

use super::{CallError, reading};
use crate::{
    auth::Caller,
    bus::Guard,
    ingest::{self, message_id},
    lanes::Lane,
};

/// How many commands of one call may wait for NATS at a time.
const SENT_AT_ONCE: usize = 64;

/// Stores a command, and returns its sequence in the input stream.
pub(super) async fn send(lane: &Lane, command: Command, message_id: &str) -> Result<u64, CallError> {
    let control = Control {
        command: Some(command),
        ..Control::default()
    };
    store(lane, control.encode_to_vec(), message_id).await
}

async fn store(lane: &Lane, payload: Vec<u8>, message_id: &str) -> Result<u64, CallError> {
    let stored = ingest::store(lane, &lane.bus.layout.control, payload.into(), Guard::Id(message_id)).await?;
    Ok(stored.sequence)
}

/// Stores a command, and waits a little for this replica to show its effect.
pub(super) async fn send_and_wait(lane: &Lane, command: Command, message_id: &str) -> Result<(), CallError> {
    let sequence = send(lane, command, message_id).await?;
    wait_until_handled(lane, sequence).await;
    Ok(())
}

/// Dismisses conditions or incidents in any order, and waits likewise. If it fails, some of them may be dismissed.
pub(super) async fn dismiss(lane: &Lane, caller: &Caller, ids: &[String]) -> Result<(), CallError> {
    let mut last = 0;
    for some in ids.chunks(SENT_AT_ONCE) {
        let mut sending = Vec::new();
        for id in some {
            let control = Control {
                command: Some(Command::Dismiss(id.clone())),
                dismissed_by: caller.name.to_string(),
            };
            sending.push(async move { store(lane, control.encode_to_vec(), &message_id::random()).await });
        }
        last = try_join_all(sending).await?.into_iter().fold(last, u64::max);
    }
    wait_until_handled(lane, last).await;
    Ok(())
}

/// Dismisses some notes of a condition, and waits likewise.
pub(super) async fn dismiss_notes(lane: &Lane, caller: &Caller, notes: DismissNotes) -> Result<(), CallError> {
    // The first release takes an unknown command for a failure, so it is shown a dismissal of nothing.
    // Later ones keep the last of the two.
    let commands = [Command::Dismiss(String::new()), Command::DismissNotes(notes)];
    let encoded = commands.map(|command| {
        let control = Control {
            command: Some(command),
            dismissed_by: caller.name.to_string(),
        };
        control.encode_to_vec()
    });
    let sequence = store(lane, encoded.concat(), &message_id::random()).await?;
    wait_until_handled(lane, sequence).await;
    Ok(())
}

async fn wait_until_handled(lane: &Lane, sequence: u64) {
    let is_handled = |state: &State| state.summary.input.filter(|input| input.sequence >= sequence);
    // It is stored, so it will take effect even if the owner is slow to show it.
    reading::wait_for(lane, is_handled).await;
}
