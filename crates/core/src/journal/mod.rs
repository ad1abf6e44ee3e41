//! The journal's format: frames cut into chunks, and the chain that links them.
//!
//! Each format is a superset of the one before. `docs/upgrading.md` says how a lane moves to the next.
//!
//! Each frame carries its number, a random id of the journal (the generation), and random ids of its own writer and of
//! the previous frame's (their terms). A replica accepts only a frame that continues the chain that it has, so it
//! notices a stream that was replaced. It leaves a newer format alone.

pub mod lane_clock;
pub mod ownership;
pub mod spread;

use bytes::{Bytes, BytesMut};
use faultgate_proto::journal::{Chunk, Frame, FrameId, Lease};
use prost::Message;

use crate::state::{State, operation_groups};

/// The newest format that this build knows. It begins lanes in this format, and raises older ones to it.
pub const FORMAT: u32 = 2;
/// The format of the first release, which names it in neither its leases nor its readers.
pub const FIRST_FORMAT: u32 = 1;
/// Well below the 1 MiB that NATS allows a message by default.
pub const CHUNK_BYTES: usize = 256 << 10;

/// A journal that this build must leave alone.
#[derive(Debug, thiserror::Error)]
#[error("the journal has format {0}, and this release reads up to {FORMAT}; run the newer release")]
pub struct NewerFormat(pub u32);

/// The format of the lane that has this lease.
pub fn lane_format(lease: &Lease) -> u32 {
    lease.format.max(FIRST_FORMAT)
}

/// The messages that store `frame`, each with up to `bytes` of it, to be appended in order.
/// They are marked with the format that the frame's lease names.
pub fn chunks(id: FrameId, writer: u64, frame: &Frame, bytes: usize) -> impl Iterator<Item = Bytes> + use<> {
    let format = frame.lease.as_ref().map_or(FORMAT, lane_format);
    cut(id, writer, format, encode(frame, format).into(), bytes)
}

/// The same for a checkpoint of `state`. `heading` has its lease and its sequence, and no rows.
pub fn checkpoint_chunks(
    id: FrameId,
    writer: u64,
    heading: &Frame,
    state: &State,
    bytes: usize,
) -> impl Iterator<Item = Bytes> + use<> {
    let format = heading.lease.as_ref().map_or(FORMAT, lane_format);
    let mut body = heading.encode_to_vec();
    state.checkpoint_in_pieces(|piece| body.extend(encode(&piece, format)));
    cut(id, writer, format, body.into(), bytes)
}

fn encode(frame: &Frame, format: u32) -> Vec<u8> {
    if format == FIRST_FORMAT && !frame.operation_groups.is_empty() {
        operation_groups::ungrouped(frame.clone()).encode_to_vec()
    } else {
        frame.encode_to_vec()
    }
}

fn cut(id: FrameId, writer: u64, format: u32, body: Bytes, bytes: usize) -> impl Iterator<Item = Bytes> {
    let count = body.len().div_ceil(bytes).max(1);
    (0..count).map(move |index| {
        let body = body.slice(index * bytes..body.len().min((index + 1) * bytes));
        Chunk {
            format,
            id: Some(id),
            index: index as u32,
            count: count as u32,
            body,
            writer,
        }
        .encode_to_vec()
        .into()
    })
}

/// A stored message as a chunk, to see what it is part of.
pub fn peek(payload: &Bytes) -> Option<Chunk> {
    Chunk::decode(payload.clone()).ok()
}

/// Whether `frame` is the one that comes after `last`.
pub fn follows(last: FrameId, id: FrameId, frame: &Frame) -> bool {
    id.generation == last.generation && id.number == last.number.wrapping_add(1) && frame.previous_term == last.term
}

/// A frame with all its chunks.
#[derive(Debug)]
pub struct Assembled {
    /// Its name.
    pub id: FrameId,
    /// Its content.
    pub frame: Frame,
    /// The stream sequence of its first chunk.
    pub first_sequence: u64,
}

/// Joins chunks. A frame that its writer did not finish never happened.
#[derive(Debug, Default)]
pub struct Assembler {
    /// The chunk expected next, without a body.
    expected: Chunk,
    body: BytesMut,
    first_sequence: u64,
}

impl Assembler {
    /// Takes the next message, and returns the frame that it completes. What is no chunk is skipped.
    pub fn push(&mut self, sequence: u64, payload: &[u8]) -> Result<Option<Assembled>, NewerFormat> {
        let format = Version::decode(payload).map_or(0, |version| version.format);
        if format > FORMAT {
            return Err(NewerFormat(format));
        }
        let Ok(mut chunk) = Chunk::decode(payload) else {
            return Ok(None);
        };
        let body = std::mem::take(&mut chunk.body);
        if chunk.index == 0 {
            self.body = BytesMut::new();
            self.first_sequence = sequence;
        } else if chunk != self.expected {
            return Ok(None);
        }
        self.body.extend_from_slice(&body);
        self.expected = Chunk {
            index: chunk.index.saturating_add(1),
            ..chunk
        };
        if self.expected.index != self.expected.count {
            return Ok(None);
        }
        // Decoded from a slice, so that no sample keeps the whole frame alive.
        let frame = Frame::decode(&std::mem::take(&mut self.body)[..]).ok();
        Ok(self.expected.id.zip(frame).map(|(id, frame)| Assembled {
            id,
            frame,
            first_sequence: self.first_sequence,
        }))
    }
}

/// The one field that every format shares.
#[derive(Message)]
struct Version {
    #[prost(uint32, tag = "1")]
    format: u32,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_interrupted_frame_is_passed_over_and_a_newer_format_refused() {
        let frame = Frame {
            ended: (0..200_000).collect(),
            ..Frame::default()
        };
        let id = |term| FrameId {
            generation: 1,
            number: 7,
            term,
        };
        let by = |term| chunks(id(term), term, &frame, CHUNK_BYTES);
        let messages: Vec<_> = by(1).take(2).chain(by(2)).collect();
        let mut assembler = Assembler::default();
        let whole: Vec<_> = (1..)
            .zip(&messages)
            .filter_map(|(at, chunk)| assembler.push(at, chunk).unwrap())
            .collect();
        assert_eq!(
            whole.iter().map(|one| (one.id, one.first_sequence)).collect::<Vec<_>>(),
            [(id(2), 3)]
        );
        assert!(whole[0].frame == frame);

        assert!(assembler.push(9, b"not a chunk").unwrap().is_none());
        assert!(
            assembler
                .push(10, &Version { format: FORMAT + 1 }.encode_to_vec())
                .is_err()
        );
    }
}
