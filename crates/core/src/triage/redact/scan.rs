//! Finds where words end.

use std::ops::Range;

use crate::model::byte_search::{self, equal, within};

const BLOCK_BYTES: usize = 64;

#[inline]
pub(super) fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() | (byte == b'_') | (byte == b'-')
}

/// The words of a text. It reads a block at a time, since a loop over each word's bytes is mispredicted at the end of each.
pub(super) struct Words<'a> {
    bytes: &'a [u8],
    /// Where the block in hand starts.
    block: usize,
    /// A bit for each place in the block where a word starts or ends, until that has been given out.
    edges: u64,
    /// Whether the block ends inside a word, as the lowest bit.
    carry: u64,
}

impl<'a> Words<'a> {
    /// Those from `start` on.
    #[inline]
    pub(super) fn new(text: &'a str, start: usize) -> Self {
        let bytes = text.as_bytes();
        let bits = word_bits(&bytes[start..]);
        Self {
            bytes,
            block: start,
            edges: bits ^ (bits << 1),
            carry: bits >> 63,
        }
    }

    #[inline(always)]
    fn next_edge(&mut self) -> Option<usize> {
        while self.edges == 0 {
            self.block += BLOCK_BYTES;
            let bits = word_bits(self.bytes.get(self.block..)?);
            self.edges = bits ^ ((bits << 1) | self.carry);
            self.carry = bits >> 63;
        }
        let edge = self.block + self.edges.trailing_zeros() as usize;
        self.edges &= self.edges - 1;
        Some(edge)
    }
}

impl Iterator for Words<'_> {
    type Item = Range<usize>;

    #[inline(always)]
    fn next(&mut self) -> Option<Range<usize>> {
        Some(self.next_edge()?..self.next_edge()?)
    }
}

/// For each of the first bytes a bit, which is set if it is part of a word.
#[inline(never)]
fn word_bits(bytes: &[u8]) -> u64 {
    let in_a_word = |block| {
        let letters = within(block, b'a'..=b'z') | within(block, b'A'..=b'Z');
        letters | within(block, b'0'..=b'9') | equal(block, b'_') | equal(block, b'-')
    };
    let mut bits = 0;
    for start in (0..BLOCK_BYTES.min(bytes.len())).step_by(byte_search::BLOCK_BYTES) {
        bits |= u64::from(byte_search::bits(&bytes[start..], in_a_word)) << start;
    }
    bits
}

/// The end of the run of `allowed` bytes from `start`.
pub(super) fn run_end(text: &str, start: usize, allowed: impl Fn(u8) -> bool) -> usize {
    let rest = text.as_bytes().get(start..).unwrap_or_default();
    start + rest.iter().position(|&b| !allowed(b)).unwrap_or(rest.len())
}

/// Up to `bytes` of the line that leads up to `end`.
pub(super) fn line_before(text: &str, end: usize, bytes: usize) -> &str {
    let start = (end.saturating_sub(bytes)..end).find(|&at| text.is_char_boundary(at));
    let before = &text[start.unwrap_or(end)..end];
    memchr::memrchr(b'\n', before.as_bytes()).map_or(before, |line_feed| &before[line_feed + 1..])
}

/// The nearest word before `end`, whatever punctuation lies between.
pub(super) fn word_before(text: &str, end: usize) -> &str {
    let mut words = line_before(text, end, 32).rsplit(|c: char| !c.is_ascii_alphanumeric());
    words.find(|word| !word.is_empty()).unwrap_or_default()
}

/// The byte that is meant at `at`, and where its spelling ends. `%22`, `&quot;`, `\"` and `\u0022` all mean `"`.
pub(super) fn symbol(text: &str, at: usize) -> Option<(u8, usize)> {
    const ENTITIES: [(&str, u8); 7] = [
        ("&quot;", b'"'),
        ("&#34;", b'"'),
        ("&#39;", b'\''),
        ("&#x27;", b'\''),
        ("&apos;", b'\''),
        ("&lt;", b'<'),
        ("&gt;", b'>'),
    ];
    let hex = |start: usize| Some((u8::from_str_radix(text.get(start..start + 2)?, 16).ok()?, start + 2));
    let rest = text.as_bytes().get(at..)?;
    let decoded = match rest.first()? {
        b'%' => hex(at + 1),
        b'&' => ENTITIES
            .iter()
            .find(|(entity, _)| rest.starts_with(entity.as_bytes()))
            .map(|&(entity, byte)| (byte, at + entity.len())),
        b'\\' => {
            let escapes = rest.iter().take(15).take_while(|&&b| b == b'\\').count();
            match rest[escapes..] {
                [quote @ (b'"' | b'\''), ..] => Some((quote, at + escapes + 1)),
                [b'n' | b'r', ..] => Some((b'\n', at + escapes + 1)),
                [b'u', b'0', b'0', ..] => hex(at + escapes + 3),
                _ => None,
            }
        }
        _ => None,
    };
    decoded.or(Some((rest[0], at + 1)))
}

pub(super) fn is_quote(byte: u8) -> bool {
    matches!(byte, b'"' | b'\'' | b'`')
}
