//! Tells the numbers and ids that a rule could read from those that cannot change which rule is found.
//!
//! It follows from the rules, so a new rule needs nothing here. A new notation in `numbered`, `status` or `tokens` may.

use std::{ops::Range, sync::LazyLock};

use foldhash::HashSet;

use super::{
    numbered, products,
    rules::RULES,
    token::{END_BYTES_MAX, OTHER, Word},
};
use crate::triage::stencil::Blank;

/// So much of an id is compared with the words of the rules.
const ID_START_BYTES: usize = 8;
/// What a word's spelling leaves out, and the backslash that may escape it.
const JOINTS: [char; 4] = ['-', '_', '\'', '\\'];
/// No word that leads a number, and no sign of a product, is longer.
const NEAR_BYTES: usize = 24;

static NUMBERS: LazyLock<Numbers> = LazyLock::new(Numbers::of_rules);

/// What the rules do with numbers.
#[derive(Default)]
struct Numbers {
    /// Each number in a word of the rules, such as the `509` of `x509`, and each piece that could start an id.
    mentioned: HashSet<&'static [u8]>,
    /// Each number of a phrase, after the word that must come just before it, if one must.
    in_phrases: HashSet<(Option<Word>, Word)>,
}

impl Numbers {
    fn of_rules() -> Self {
        let mut numbers = Self::default();
        let mut numeric = HashSet::default();
        for (spelling, word) in RULES
            .spellings()
            .filter(|(spelling, _)| spelling.iter().any(u8::is_ascii_digit))
        {
            let runs = spelling.split(|byte| !byte.is_ascii_digit() && *byte != b'.');
            numbers.mentioned.extend(runs);
            let pieces = spelling.windows(ID_START_BYTES);
            let hex = pieces.filter(|piece| piece.iter().all(u8::is_ascii_hexdigit));
            numbers.mentioned.extend(hex);
            if spelling[0].is_ascii_digit() {
                numeric.insert(word);
            }
        }
        for (before, words) in RULES.steps() {
            for &number in words.iter().filter(|word| numeric.contains(*word)) {
                match before {
                    Some(leads) => numbers
                        .in_phrases
                        .extend(leads.iter().map(|&lead| (Some(lead), number))),
                    None => _ = numbers.in_phrases.insert((None, number)),
                }
            }
        }
        numbers
    }
}

/// False only if the same rule is found with any other value in `blank` for which this is false too.
pub(in crate::triage) fn may_read(text: &str, Blank { span, is_id }: &Blank) -> bool {
    if is_near_a_cut(text, span) {
        return true;
    }
    let (before, written, after) = (&text[..span.start], &text[span.clone()], &text[span.end..]);
    let has_sign_of_product = || {
        let near = span.start.saturating_sub(1)..text.len().min(span.end + NEAR_BYTES);
        products::has_sign(&text.as_bytes()[near])
    };
    if *is_id {
        return NUMBERS.mentioned.contains(&written.as_bytes()[..ID_START_BYTES])
            || written.split('-').any(|part| RULES.spelled(part.as_bytes()) != OTHER)
            // As in `400 Bad Request`.
            || written.starts_with("bad")
            || has_sign_of_product();
    }
    let is_status = matches!(written.as_bytes(), [b'4' | b'5', b'0'..=b'9', _]);
    let is_hresult = written.len() == "2147012894".len() && before.ends_with('-');
    let is_digit = |c: char| c.is_ascii_digit();
    let is_joined =
        before.trim_end_matches(JOINTS).ends_with(is_digit) || after.trim_start_matches(JOINTS).starts_with(is_digit);
    let may_start_a_foreign_phrase = after.starts_with(|c: char| !c.is_ascii());
    is_status
        || is_hresult
        || is_joined
        || may_start_a_foreign_phrase
        || (before.ends_with('(') && after.starts_with(')') && has_sign_of_product())
        || (NUMBERS.mentioned.contains(written.as_bytes()) && !is_in_prose(before, written, after))
}

/// Only the ends of a long text are read, and a cut makes other numbers and other words.
fn is_near_a_cut(text: &str, span: &Range<usize>) -> bool {
    let is_near = |cut: usize| span.start <= cut + 2 * NEAR_BYTES && cut <= span.end + NEAR_BYTES;
    text.len() > 2 * END_BYTES_MAX && (is_near(END_BYTES_MAX) || is_near(text.len() - END_BYTES_MAX))
}

/// Whether a number follows a plain word that gives it no meaning, as in `job 1205` or `after 28ms`.
fn is_in_prose(before: &str, number: &str, after: &str) -> bool {
    let after = after.strip_prefix("ms").unwrap_or(after);
    let stands_apart = match after.as_bytes() {
        // A SQLSTATE may follow a code.
        [b' ', b'(', ..] => false,
        [] | [b' ' | b'\n' | b',' | b';' | b':' | b')', ..] | [b'.'] | [b'.', b' ' | b'\n', ..] => true,
        _ => false,
    };
    let Some(before) = [": ", " ", "="].iter().find_map(|gap| before.strip_suffix(gap)) else {
        return false;
    };
    let rest = before.trim_end_matches(|c: char| c.is_ascii_lowercase());
    let rest = rest.strip_suffix(|c: char| c.is_ascii_uppercase()).unwrap_or(rest);
    let word = &before[rest.len()..];
    let is_plain_word =
        (1..=NEAR_BYTES).contains(&word.len()) && (rest.is_empty() || rest.ends_with([' ', '\n', '\t']));
    let is_in_a_phrase_after = |lead| NUMBERS.in_phrases.contains(&(lead, RULES.word(number)));
    stands_apart
        && is_plain_word
        && !numbered::may_be_label(word)
        && !is_in_a_phrase_after(Some(RULES.word(word)))
        && !is_in_a_phrase_after(None)
}

#[test]
fn the_rules_have_no_word_that_would_be_overlooked() {
    for (spelling, _) in RULES.spellings() {
        let spelling = str::from_utf8(spelling).unwrap();
        let is_duration = spelling
            .strip_suffix("ms")
            .is_some_and(|number| number.parse::<u64>().is_ok());
        let has_dotted_number = spelling.split('.').count() > 1 && spelling.contains(|c: char| c.is_ascii_digit());
        let is_number = spelling.split('.').all(|part| part.parse::<u64>().is_ok());
        assert!(!is_duration && (is_number || !has_dotted_number), "{spelling}");
    }
}
