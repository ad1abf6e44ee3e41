//! Skips the words at which no secret can start, which is nearly all of a stack trace.
//!
//! A detector that learns a new shape needs a [`Sign`] here that lets it through. A test compares the result with
//! that of showing every word to the detectors.

use std::{ops::Range, sync::LazyLock};

use super::{
    formats::KEY_PREFIXES,
    names,
    scan::{Words, is_word, run_end},
    urls::SECRET_PATHS,
};

/// Longer words count as this long.
const LONGEST: usize = 255;
/// No detector looks further ahead for the `@` of an address or a URL.
const ADDRESS_BYTES_MAX: usize = 320;
const DIGITS: &[u8] = b"0123456789";
const CAPITALS: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZ";

/// What a word may look like where a detector finds something. Each list has the bytes that may stand in one place,
/// and an empty one allows any.
struct Sign<'a> {
    before: &'a [u8],
    /// The first three bytes, which may reach past a short word.
    start: [&'a [u8]; 3],
    last: &'a [u8],
    after: &'a [u8],
    lengths: [usize; 2],
}

const ANY: Sign<'_> = Sign {
    before: b"",
    start: [b""; 3],
    last: b"",
    after: b"",
    lengths: [1, LONGEST],
};

#[rustfmt::skip]
const SIGNS: &[Sign<'_>] = &[
    // A mask, and a word that an escape or a colour runs into
    Sign { before: b"[", start: [b"rR", b"eE", b"dD"], after: b":", ..ANY },
    Sign { before: b"\\%", ..ANY },
    Sign { before: b"[;", start: [DIGITS, DIGITS, b"m"], ..ANY },
    // A flag, and the first line of a private key
    Sign { start: [b"-", b"", b""], ..ANY },
    Sign { last: b"N", lengths: [16, LONGEST], ..ANY },
    // A JWT, and the keys of AWS, NATS, Discord and Telegram
    Sign { start: [b"e", b"y", b"J"], ..ANY },
    Sign { start: [b"A", b"KS", b"I"], ..ANY },
    Sign { start: [b"S", b"UAO", b""], lengths: [58, 58], ..ANY },
    Sign { start: [b"MNO", b"", b""], after: b".", lengths: [24, 28], ..ANY },
    Sign { start: [b"b0123456789", b"", b""], last: DIGITS, after: b":%", lengths: [6, LONGEST], ..ANY },
    // The scheme of a password's hash
    Sign { before: b"${", after: b":$}", ..ANY },
    Sign { start: [b"pPsSaAbB", b"bBcCrR", b""], after: b":$}", lengths: [6, LONGEST], ..ANY },
    // `Bearer`, `Basic` and `Duplicate entry`
    Sign { start: [b"bB", b"eEaA", b"aAsS"], after: b" ", lengths: [5, 6], ..ANY },
    Sign { start: [b"e", b"n", b"t"], after: b" ", lengths: [5, 5], ..ANY },
    // A phone number
    Sign { before: b"+", start: [DIGITS, b"", b""], ..ANY },
    Sign { before: b"(", start: [DIGITS, b"", b""], lengths: [3, 3], ..ANY },
    Sign { start: [DIGITS, b"", b""], lengths: [12, 12], ..ANY },
    // A card in groups, a card in one piece, and an IBAN
    Sign { start: [b"23456", DIGITS, DIGITS], after: b" ", lengths: [4, LONGEST], ..ANY },
    Sign { start: [b"23456", DIGITS, DIGITS], lengths: [14, LONGEST], ..ANY },
    Sign { start: [CAPITALS, CAPITALS, DIGITS], ..ANY },
];

static TABLE: LazyLock<Table> = LazyLock::new(Table::new);

/// For each place of a [`Sign`] and each value there, a bit for every sign that allows it.
struct Table([[u64; 256]; 7]);

impl Table {
    fn new() -> Self {
        let mut table = Self([[0; 256]; 7]);
        for (bit, sign) in SIGNS.iter().enumerate() {
            table.add(bit, sign);
        }
        // The listed words share the other bits, which lets a few more words through.
        let mut bits = (SIGNS.len()..u64::BITS as usize).cycle();
        for ((prefix, length_min), bit) in KEY_PREFIXES.iter().zip(&mut bits) {
            let start = [0, 1, 2].map(|at| &prefix.as_bytes()[at..=at]);
            let lengths = [if prefix.ends_with('.') { 1 } else { *length_min }, LONGEST];
            table.add(bit, &Sign { start, lengths, ..ANY });
        }
        for (word, bit) in SECRET_PATHS.split(' ').chain(["services"]).zip(bits) {
            let cases = [0, 1, 2].map(|at| [word.as_bytes()[at], word.as_bytes()[at].to_ascii_uppercase()]);
            let sign = Sign {
                start: [&cases[0], &cases[1], &cases[2]],
                after: b"/.",
                lengths: [word.len(); 2],
                ..ANY
            };
            table.add(bit, &sign);
        }
        table
    }

    fn add(&mut self, bit: usize, sign: &Sign<'_>) {
        let [first, second, third] = sign.start;
        let lengths: Vec<_> = (sign.lengths[0]..=sign.lengths[1]).map(|length| length as u8).collect();
        let places = [sign.before, first, second, third, sign.last, sign.after, &lengths];
        for (row, allowed) in self.0.iter_mut().zip(places) {
            for value in (0..=u8::MAX).filter(|value| allowed.is_empty() || allowed.contains(value)) {
                row[usize::from(value)] |= 1 << bit;
            }
        }
    }

    #[inline(always)]
    fn has_sign(&self, bytes: &[u8], word: &Range<usize>) -> bool {
        let byte = |at: usize| usize::from(bytes.get(at).copied().unwrap_or(b' '));
        let [before, first, second, third, last, after, length] = &self.0;
        let signs = before[byte(word.start.wrapping_sub(1))]
            & first[byte(word.start)]
            & second[byte(word.start + 1)]
            & third[byte(word.start + 2)]
            & last[byte(word.end - 1)]
            & after[byte(word.end)]
            & length[(word.end - word.start).min(LONGEST)];
        signs != 0
    }
}

/// Finds the words of one text that the detectors need to see, from its start to its end.
pub(super) struct Suspects<'a> {
    text: &'a str,
    /// What leads up to the next `@`. A word that ends there may start an address or a login.
    address: Range<usize>,
}

impl<'a> Suspects<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self { text, address: 0..0 }
    }

    pub(super) fn first_from(&mut self, at: usize) -> Option<Range<usize>> {
        let text = self.text;
        let bytes = text.as_bytes();
        let table = &*TABLE;
        // A secret may have ended inside a word, whose rest then counts as one.
        if let [.., last] = bytes[..at]
            && is_word(last)
            && bytes.get(at).copied().is_some_and(is_word)
        {
            return Some(at..run_end(text, at, is_word));
        }
        Words::new(text, at).find(|word| {
            table.has_sign(bytes, word) || self.leads_to_address(word.end) || names::tells(text, word.clone())
        })
    }

    #[inline]
    fn leads_to_address(&mut self, word_end: usize) -> bool {
        let bytes = self.text.as_bytes();
        if word_end > self.address.end {
            self.address = next_address(bytes, word_end).unwrap_or(usize::MAX..usize::MAX);
        }
        word_end >= self.address.start
            && matches!(
                bytes[word_end],
                b'@' | b'.' | b'+' | b'%' | b'\'' | b':' | b' ' | 0x80..
            )
    }
}

/// From the last space or the like before the next `@`, up to that.
#[inline(never)]
fn next_address(bytes: &[u8], from: usize) -> Option<Range<usize>> {
    let mut signs = memchr::memchr2_iter(b'@', b'%', &bytes[from..]).map(|distance| from + distance);
    let end = signs.find(|&at| bytes[at] == b'@' || bytes[at..].starts_with(b"%40"))?;
    let earliest = end.saturating_sub(ADDRESS_BYTES_MAX).max(from);
    let space = (earliest..end).rfind(|&at| bytes[at].is_ascii_whitespace() || b"\"<>".contains(&bytes[at]));
    Some(space.unwrap_or(earliest)..end)
}
