//! Finds what the repeats of an error have in common: their text, with a blank for each number and random id.
//!
//! A blank is as long as what it covers, so every other byte keeps its place.

use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::model::byte_search::{self, within};

/// Further numbers count as text, which bounds the work on a document full of them.
const BLANKS_MAX: usize = 512;
const ID_BYTES_MIN: usize = 8;
/// An id has a digit this near its start, so that no part of it which a cut leaves is a word such as `facade`.
const ID_LETTERS_MAX: usize = 6;
const UUID: &[u8] = b"00000000-0000-0000-0000-000000000000";

// What fills the blanks. No text has these bytes.
const DIGIT: u8 = 0xff;
const ID_THAT_STARTS_WITH_A_DIGIT: u8 = 0xfe;
const ID_THAT_STARTS_WITH_A_LETTER: u8 = 0xfd;

/// A number such as `17` or `10.0.3.4`, or an id in small hex letters. No letter or digit comes before it.
#[derive(Debug)]
pub(super) struct Blank {
    pub(super) span: Range<usize>,
    pub(super) is_id: bool,
}

#[derive(Debug, Default)]
pub(super) struct Stencil {
    pub(super) blanks: Vec<Blank>,
}

impl Stencil {
    /// Finds the blanks of `text`, and returns a hash of `seed` and all else. It writes in `scratch`.
    pub(super) fn cut(&mut self, text: &str, seed: u64, scratch: &mut Vec<u8>) -> u64 {
        self.blanks.clear();
        if text.is_empty() {
            return seed.wrapping_add(1);
        }
        let bytes = text.as_bytes();
        // Such an escape may spell a part of a number, or of the word before one.
        let has_unicode_escape = memchr::memchr_iter(b'\\', bytes).any(|at| bytes.get(at + 1) == Some(&b'u'));
        if !has_unicode_escape {
            self.find_blanks(bytes);
        }
        scratch.clear();
        scratch.extend_from_slice(bytes);
        for Blank { span, is_id } in &self.blanks {
            let filler = match bytes[span.start] {
                _ if !is_id => DIGIT,
                b'0'..=b'9' => ID_THAT_STARTS_WITH_A_DIGIT,
                _ => ID_THAT_STARTS_WITH_A_LETTER,
            };
            for byte in &mut scratch[span.clone()] {
                *byte = if matches!(byte, b'.' | b'-') { *byte } else { filler };
            }
        }
        xxh3_64_with_seed(scratch, seed)
    }

    /// A hash of `seed` and of what is in those blanks of `text` that `is_read` picks.
    pub(super) fn fill(&self, text: &str, seed: u64, is_read: impl Fn(&str, &Blank) -> bool) -> u64 {
        let read = self.blanks.iter().filter(|blank| is_read(text, blank));
        read.fold(seed, |hash, Blank { span, .. }| {
            xxh3_64_with_seed(&text.as_bytes()[span.clone()], hash.wrapping_add(span.start as u64))
        })
    }

    /// `text` with other digits in each number, and only letters in each id, unless `is_read` picks it.
    pub(super) fn vary(&self, text: &str, is_read: impl Fn(&str, &Blank) -> bool) -> String {
        let mut varied = String::with_capacity(text.len());
        for blank in self.blanks.iter().filter(|blank| !is_read(text, blank)) {
            varied.push_str(&text[varied.len()..blank.span.start]);
            varied.extend(text[blank.span.clone()].chars().map(|sign| match sign {
                '.' | '-' => sign,
                'a' => 'e',
                _ if blank.is_id => 'a',
                '0' => '1',
                _ => '0',
            }));
        }
        varied.push_str(&text[varied.len()..]);
        varied
    }

    fn find_blanks(&mut self, bytes: &[u8]) {
        // In other languages, the letters of an id may join an accent or end a phrase.
        let may_have_ids = bytes.is_ascii();
        let mut end = 0;
        while self.blanks.len() < BLANKS_MAX
            && let Some(digit) = next_digit(bytes, end)
        {
            let letters = bytes[..digit].iter().rev().take_while(|b| b.is_ascii_alphabetic());
            let start = digit - letters.count();
            end = run_end(bytes, digit, u8::is_ascii_alphanumeric);
            if may_have_ids && let Some(span) = id_at(bytes, start..end) {
                end = span.end;
                self.blanks.push(Blank { span, is_id: true });
            } else if start == digit {
                let span = start..number_end(bytes, start);
                end = run_end(bytes, span.end, u8::is_ascii_alphanumeric);
                self.blanks.push(Blank { span, is_id: false });
            }
        }
    }
}

fn next_digit(bytes: &[u8], from: usize) -> Option<usize> {
    Some(from + byte_search::position(&bytes[from..], |block| within(block, b'0'..=b'9'))?)
}

fn number_end(bytes: &[u8], start: usize) -> usize {
    let mut end = run_end(bytes, start, u8::is_ascii_digit);
    while let [b'.', b'0'..=b'9', ..] = bytes[end..] {
        end = run_end(bytes, end + 1, u8::is_ascii_digit);
    }
    end
}

/// The id that `word` is, or the UUID that it starts.
fn id_at(bytes: &[u8], word: Range<usize>) -> Option<Range<usize>> {
    if word.len() < ID_BYTES_MIN {
        return None;
    }
    let is_hex = |byte: &u8| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
    let fits = |(byte, wanted): (&u8, &u8)| if *wanted == b'-' { *byte == b'-' } else { is_hex(byte) };
    let uuid = word.start..word.start + UUID.len();
    let is_uuid = bytes
        .get(uuid.clone())
        .is_some_and(|text| text.iter().zip(UUID).all(fits))
        && !bytes.get(uuid.end).is_some_and(u8::is_ascii_alphanumeric);
    let span = if is_uuid { uuid } else { word };
    let id = &bytes[span.clone()];
    let is_id = (is_uuid || id.iter().all(is_hex))
        && id.iter().any(u8::is_ascii_lowercase)
        && id[..ID_LETTERS_MAX].iter().any(u8::is_ascii_digit);
    is_id.then_some(span)
}

fn run_end(bytes: &[u8], start: usize, allowed: impl Fn(&u8) -> bool) -> usize {
    start + bytes[start..].iter().take_while(|byte| allowed(byte)).count()
}
