//! Keeps the engine's position in the input stream, and reports the messages that went missing as a gap.
//!
//! The position includes its message's timestamp, which tells that message from another with the same sequence in a
//! stream that was replaced.
//!
//! Older servers deliver a header block that starts with a status, such as `NATS/1.0 408`, as it is, and the client
//! library takes it for the server's own. On an idle lane such a message is counted only once another follows.

use faultgate_core::{engine::Engine, ingest::Unread};
use faultgate_proto::{
    journal::Position,
    v1::{Gap, GapReason},
};
use tracing::warn;

use crate::{
    bus::{Bounds, BusError, Log, Numbered, Stored},
    lanes::lane::Lane,
};

/// Moves the engine's position past what the input stream no longer has.
pub(super) async fn find_place(lane: &Lane, engine: &mut Engine) -> Result<(), BusError> {
    let input = &*lane.bus.input;
    let bounds = input.bounds().await?;
    let read = position(engine);
    if bounds.last < read.sequence || !is_same(input, read).await? {
        let message = "the input stream was recreated or rolled back; what it held unread is lost".into();
        let start = Position {
            sequence: last_before(input, bounds, read.nanos).await?,
            nanos: 0,
        };
        let gap = Gap {
            reason: GapReason::InputReset.into(),
            lost_messages: 0,
            message,
        };
        report(lane, engine, start, gap);
    }
    skip_to(lane, engine, bounds.first);
    Ok(())
}

/// Starts the engine on a message whose time it has reached. Returns its service and records, if it has any
/// that have not been read before.
pub(super) fn begin<'a>(lane: &Lane, engine: &mut Engine, message: &'a Stored) -> Option<(&'a str, Unread<'a>)> {
    if message.sequence <= position(engine).sequence {
        return None;
    }
    skip_to(lane, engine, message.sequence);
    let at = Position {
        sequence: message.sequence,
        nanos: message.nanos,
    };
    if let Some(Numbered { sender, sequence }) = message.numbered
        && engine.skip_if_repeated(at, &message.subject, sender, sequence)
    {
        return None;
    }
    let service = lane.bus.layout.service_of(&message.subject);
    if service.is_none() && *message.subject == *lane.bus.layout.control {
        engine.handle_control(at, &message.payload);
        return None;
    }
    engine.begin_message(at);
    Some((
        service.unwrap_or(""),
        Unread::of(&message.payload, message.content_type.as_deref()),
    ))
}

pub(super) fn position(engine: &Engine) -> Position {
    engine.summary().input.unwrap_or_default()
}

/// Reports the messages between the engine's position and `next` as lost.
fn skip_to(lane: &Lane, engine: &mut Engine, next: u64) {
    let read = position(engine);
    let lost_messages = next.saturating_sub(read.sequence + 1);
    if lost_messages > 0 {
        let message = format!(
            "{lost_messages} input messages were dropped unread; give the input stream more room, or add lanes"
        );
        let gap = Gap {
            reason: GapReason::InputEvicted.into(),
            lost_messages,
            message,
        };
        let last_lost = Position {
            sequence: next - 1,
            nanos: 0,
        };
        report(lane, engine, last_lost, gap);
    }
}

fn report(lane: &Lane, engine: &mut Engine, position: Position, gap: Gap) {
    warn!(lane = lane.name(), "{}", gap.message);
    engine.handle_gap(position, gap);
}

/// Whether the message at `position` is still the one that was read, as far as can be told.
async fn is_same(input: &dyn Log, position: Position) -> Result<bool, BusError> {
    if position.nanos == 0 {
        return Ok(true);
    }
    let stored_at = input.stored_at(position.sequence).await?;
    Ok(stored_at.is_none_or(|nanos| nanos == position.nanos))
}

/// The sequence of the last message that was stored by `nanos`, and so has been read.
async fn last_before(input: &dyn Log, bounds: Bounds, nanos: u64) -> Result<u64, BusError> {
    let mut read = bounds.first.saturating_sub(1);
    let mut unread = bounds.last + 1;
    while unread > read + 1 {
        let middle = read + (unread - read) / 2;
        match input.stored_at(middle).await? {
            Some(stored_at) if stored_at > nanos => unread = middle,
            _ => read = middle,
        }
    }
    Ok(read)
}
