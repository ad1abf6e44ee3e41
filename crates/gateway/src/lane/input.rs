//! Finds the owner's place in the input stream again, and says what went missing meanwhile.

use std::time::Duration;

use faultgate_core::engine::Engine;
use faultgate_proto::{
    journal::Position,
    v1::{Gap, GapReason},
};
use tokio::time::Instant;
use tracing::warn;

use super::Lane;
use crate::bus::{Bounds, BusError, Log, Reader, Stored};

/// How long messages are fetched singly after one that stopped a reader. Its producer will have sent
/// more like it, and each would cost a connection.
const FETCH_FOR: Duration = Duration::from_millis(250);

/// Reads on from the engine's position. `stuck` says that the last reader could not get past it.
pub(super) async fn open(lane: &Lane, engine: &mut Engine, stuck: bool) -> Result<Reader, BusError> {
    let input = &*lane.bus.input;
    let bounds = input.bounds().await?;
    let read = position(engine);
    if bounds.last < read.sequence || !is_same(input, read).await? {
        let message = "the input stream was recreated or rolled back; what it held unread is lost".into();
        let start = Position { sequence: last_before(input, bounds, read.nanos).await?, nanos: 0 };
        report(lane, engine, start, Gap { reason: GapReason::InputReset.into(), lost_messages: 0, message });
    }
    skip_to(lane, engine, bounds.first);

    // The server stores headers that the client library cannot parse, and fetching one message
    // does not go through that parser.
    let started = Instant::now();
    while stuck && let Some(message) = input.get(position(engine).sequence + 1).await? {
        engine.advance(message.nanos / 1_000_000);
        handle(lane, engine, &message);
        if engine.frame_full() || started.elapsed() >= FETCH_FOR {
            break;
        }
    }
    input.read(None, position(engine).sequence + 1).await
}

/// Gives the engine one message, whose time it has reached.
pub(super) fn handle(lane: &Lane, engine: &mut Engine, message: &Stored) {
    if message.sequence <= position(engine).sequence {
        return;
    }
    skip_to(lane, engine, message.sequence);
    let at = Position { sequence: message.sequence, nanos: message.nanos };
    match lane.bus.layout.service_of(&message.subject) {
        None if *message.subject == *lane.bus.layout.control => engine.handle_control(at, &message.payload),
        service => engine.handle_records(at, service.unwrap_or(""), message.content_type.as_deref(), &message.payload),
    }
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
        let gap = Gap { reason: GapReason::InputEvicted.into(), lost_messages, message };
        report(lane, engine, Position { sequence: next - 1, nanos: 0 }, gap);
    }
}

fn report(lane: &Lane, engine: &mut Engine, position: Position, gap: Gap) {
    warn!(lane = lane.name(), "{}", gap.message);
    engine.handle_gap(position, gap);
}

/// Whether the message at `position` is still the one that was read, as far as can be told.
async fn is_same(input: &dyn Log, position: Position) -> Result<bool, BusError> {
    Ok(position.nanos == 0 || input.get(position.sequence).await?.is_none_or(|stored| stored.nanos == position.nanos))
}

/// The sequence of the last message that was stored by `nanos`, and so has been read.
async fn last_before(input: &dyn Log, bounds: Bounds, nanos: u64) -> Result<u64, BusError> {
    let (mut read, mut unread) = (bounds.first.saturating_sub(1), bounds.last + 1);
    while unread > read + 1 {
        let middle = read + (unread - read) / 2;
        match input.get(middle).await? {
            Some(stored) if stored.nanos > nanos => unread = middle,
            _ => read = middle,
        }
    }
    Ok(read)
}
