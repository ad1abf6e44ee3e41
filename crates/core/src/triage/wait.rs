//! Reads the wait that an error asks for: "try again in 1m30s", "Retry-After: 20".
//!
//! Duration libraries read a whole string. Here the numbers have to be picked out of a sentence.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::words::among;
use crate::model::{duration, text};

const SEARCHED_BYTES_MAX: usize = 4096;
const DAY: f64 = 86_400_000.0;
const WAIT_MILLIS_MAX: f64 = 366.0 * DAY;
/// A larger number without a unit is more likely a date, or in another unit than the usual one.
const BARE_WAIT_MILLIS_MAX: f64 = 31.0 * DAY;
const CUES: &str =
    "retry retrying retryafter retrydelay again wait reset resets resetting renews refreshes available backoff";
const FILLERS: &str = "in after for about approximately at least delay of seconds n";

static ANY_CUE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&format!("(?i-u){}", CUES.replace(' ', "|"))).expect("the pattern is valid"));

/// In milliseconds. Allocates nothing.
pub(super) fn find(text: &str) -> Option<u64> {
    let text = text::prefix(text, SEARCHED_BYTES_MAX);
    let starts = ANY_CUE.find_iter(text.as_bytes()).map(|cue| cue.start());
    starts
        .filter(|&start| !text[..start].ends_with(|c: char| c.is_ascii_alphabetic()))
        .find_map(|start| at_start(Words(&text[start..])))
}

/// The wait that `words` give, if the first of them is a cue.
fn at_start(mut words: Words<'_>) -> Option<u64> {
    let cue = words.next().filter(|word| among!(word, CUES))?;
    let millis = after_cue(cue, words).filter(|millis| (1.0..=WAIT_MILLIS_MAX).contains(millis))?;
    Some(millis.round() as u64)
}

fn after_cue(cue: &str, mut words: Words<'_>) -> Option<f64> {
    // Only the header and the fields named after it have a number with no unit.
    let mut implied = among!(cue, "retryafter retrydelay").then_some(1000.0);
    let mut word = words.next()?;
    for _ in 0..4 {
        if among!(word, "after delay") && cue.eq_ignore_ascii_case("retry") {
            implied = Some(1000.0);
        } else if word.eq_ignore_ascii_case("ms") {
            implied = Some(1.0);
        } else if !among!(word, FILLERS) {
            break;
        }
        word = words.next()?;
    }
    if among!(word, "a an one") {
        return words.next().and_then(unit);
    }
    let amount = number(word)?;
    let Some(first) = words.next().and_then(unit) else {
        return implied
            .map(|unit| amount * unit)
            .filter(|&millis| millis <= BARE_WAIT_MILLIS_MAX);
    };
    let mut words = words.filter(|word| !word.eq_ignore_ascii_case("and"));
    let further = std::iter::from_fn(|| Some(number(words.next()?)? * unit(words.next()?)?));
    Some(amount * first + further.take(3).sum::<f64>())
}

fn number(word: &str) -> Option<f64> {
    word.starts_with(|c: char| c.is_ascii_digit())
        .then(|| word.trim_end_matches('.').parse().ok())
        .flatten()
}

/// In milliseconds. Smaller units are left out: after a number, `us` is more often the start of a region's name.
fn unit(word: &str) -> Option<f64> {
    let millis = duration::unit(word)?.as_millis();
    (millis > 0).then_some(millis as f64)
}

/// Runs of letters, and numbers.
#[derive(Clone, Copy)]
struct Words<'a>(&'a str);

impl<'a> Iterator for Words<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        let rest = &self.0[self.0.bytes().position(|b| b.is_ascii_alphanumeric())?..];
        let numeric = rest.starts_with(|c: char| c.is_ascii_digit());
        let continues = |b: u8| {
            if numeric {
                b.is_ascii_digit() || b == b'.'
            } else {
                b.is_ascii_alphabetic()
            }
        };
        let end = rest.bytes().position(|b| !continues(b)).unwrap_or(rest.len());
        let (word, after) = rest.split_at(end);
        self.0 = after;
        Some(word)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_search_for_cues_finds_what_trying_every_word_does() {
        let others = "Retry-After RESETS a await é in after 20 1.5 s ms hours".split(' ');
        let pieces: Vec<_> = CUES.split(' ').chain(others).collect();
        let mut waits = 0;
        for seed in 0..3000 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let piece = |_| [pieces[rng.usize(..pieces.len())], ["", " ", ": "][rng.usize(..3)]];
            let text: String = (0..30).flat_map(piece).collect();
            let mut words = Words(&text);
            let mut rests = std::iter::from_fn(|| Some(words).zip(words.next()));
            let wait = rests.find_map(|(rest, _)| at_start(rest));
            assert_eq!(find(&text), wait, "{text}");
            waits += usize::from(wait.is_some());
        }
        assert!(waits > 100, "{waits}");
    }

    #[test]
    fn long_waits_are_read_whole() {
        let cases = [
            ("Quota exceeded. Resets in 12 days", Some(288)),
            ("resets in 2 weeks", Some(336)),
            ("Your plan renews in 1 week, 2 days and 3 hours.", Some(219)),
            ("try again in 1w2d", Some(216)),
            ("resets in 2 months", Some(1440)),
            ("try again in an hour", Some(1)),
            ("try again in a moment", None),
            ("resets in 400 days", None),
            ("Retry-After: 3000000", None),
        ];
        for (text, hours) in cases {
            assert_eq!(find(text), hours.map(|hours: u64| hours * 3_600_000), "{text}");
        }
    }
}
