//! A subscriber's place in the feed.

use std::{fmt, str::FromStr};

use faultgate_proto::journal::FrameId;

/// The first part of a cursor. It is not the journal's format, so a cursor outlives a raise of that.
const VERSION: u64 = 1;

/// A place in the feed: within a frame or just after it. It means the same on every replica.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cursor {
    /// The frame.
    pub frame: FrameId,
    /// The stream sequence at which the frame starts.
    pub sequence: u64,
    /// The first of its feed items that is still to come, or `None` after the last.
    pub next_item: Option<usize>,
}

/// Text that no gateway gave out as a cursor.
#[derive(Debug, thiserror::Error)]
#[error("the cursor is not one that a gateway gave out; send the last one unchanged, or none for a fresh snapshot")]
pub struct InvalidCursor;

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let FrameId {
            generation,
            number,
            term,
        } = self.frame;
        write!(f, "{VERSION}-{generation:x}-{term:x}-{number:x}-{:x}", self.sequence)?;
        self.next_item.map_or(Ok(()), |item| write!(f, "-{item:x}"))
    }
}

impl FromStr for Cursor {
    type Err = InvalidCursor;

    fn from_str(text: &str) -> Result<Self, InvalidCursor> {
        let parts: Result<Vec<_>, _> = text
            .trim()
            .splitn(7, '-')
            .map(|part| u64::from_str_radix(part, 16))
            .collect();
        match parts.as_deref() {
            Ok(&[VERSION, generation, term, number, sequence, ref item @ ..]) if item.len() <= 1 => {
                let next_item = item.first().map(|&item| usize::try_from(item).unwrap_or(usize::MAX));
                Ok(Self {
                    frame: FrameId {
                        generation,
                        number,
                        term,
                    },
                    sequence,
                    next_item,
                })
            }
            _ => Err(InvalidCursor),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cursor_is_written_as_the_first_release_wrote_it() {
        let frame = FrameId {
            generation: 0xab,
            number: 0x10,
            term: 0xcd,
        };
        let cursor = Cursor {
            frame,
            sequence: 0x1f,
            next_item: Some(2),
        };
        assert_eq!(cursor.to_string(), "1-ab-cd-10-1f-2");
        assert_eq!("1-ab-cd-10-1f-2".parse::<Cursor>().unwrap(), cursor);
    }
}
