//! Secrets that show by their shape. Each search either consumes what it reads or reads a bounded
//! way ahead, which keeps redaction linear.

use std::ops::Range;

use super::scan::{is_word, run_end};
use crate::model::text;
use crate::triage::words::among;

/// How vendors' keys begin, and the least length of a whole one.
#[rustfmt::skip]
const KEY_PREFIXES: &[(&str, usize)] = &[
    ("sk-", 16), ("sk_", 16), ("rk_live_", 16), ("rk_test_", 16), ("whsec_", 20), ("gsk_", 24), ("xai-", 24),
    ("pplx-", 24), ("hf_", 24), ("r8_", 24), ("nvapi-", 24), ("AIza", 30), ("GOCSPX-", 24), ("ghp_", 20), ("gho_", 20),
    ("ghu_", 20), ("ghs_", 20), ("ghr_", 20), ("github_pat_", 30), ("glpat-", 20), ("glsa_", 24), ("xoxb-", 16),
    ("xoxp-", 16), ("xoxa-", 16), ("xoxr-", 16), ("xoxs-", 16), ("xapp-", 16), ("npm_", 36), ("pypi-", 40),
    ("dop_v1_", 30), ("dckr_pat_", 24), ("shpat_", 30), ("shpss_", 30), ("sntrys_", 30), ("lin_api_", 30), ("dapi", 34),
    ("ya29.", 24), ("SG.", 40), ("hvs.", 24),
];

pub(super) fn private_key(text: &str, word: Range<usize>) -> Option<Range<usize>> {
    let start = word.start + text[word.clone()].strip_suffix("-----BEGIN")?.len();
    let (label, _) = text::prefix(&text[word.end..], 64).split_once("-----")?;
    if !label.contains("PRIVATE KEY") {
        return None;
    }
    // A key that was cut short is still a secret.
    let footer = text[word.end..]
        .find("-----END")
        .map(|at| word.end + at + "-----END".len());
    let end = footer.map(|at| {
        run_end(text, run_end(text, at, |b| b.is_ascii_uppercase() || b == b' '), |b| {
            b == b'-'
        })
    });
    Some(start..end.unwrap_or(text.len()))
}

pub(super) fn jwt(text: &str, word: Range<usize>) -> Option<Range<usize>> {
    let is_jwt = word.len() >= 10 && text[word.start..].starts_with("eyJ") && text[word.end..].starts_with('.');
    let end = is_jwt
        .then(|| dotted_end(text, word.end))
        .filter(|&end| end > word.end)?;
    Some(word.start..end)
}

pub(super) fn api_key(text: &str, word: Range<usize>) -> Option<Range<usize>> {
    let rest = &text[word.start..];
    if !rest.starts_with(|c: char| c.is_ascii_alphabetic()) || (word.len() < 16 && !text[word.end..].starts_with('.')) {
        return None;
    }
    let is_aws = word.len() == 20 && (rest.starts_with("AKIA") || rest.starts_with("ASIA"));
    let is_nats_seed = word.len() == 58 && ["SU", "SA", "SO"].iter().any(|prefix| rest.starts_with(prefix));
    if is_aws || is_nats_seed {
        return text[word.clone()]
            .bytes()
            .all(|b| b.is_ascii_uppercase() || b.is_ascii_digit())
            .then_some(word);
    }
    if rest.starts_with("hooks.slack.com/services/") {
        let start = word.start + "hooks.slack.com/services/".len();
        return Some(start..run_end(text, start, |b| is_word(b) || b == b'/'));
    }
    let &(prefix, length_min) = KEY_PREFIXES
        .iter()
        .find(|(prefix, _)| prefix.as_bytes()[0] == rest.as_bytes()[0] && rest.starts_with(prefix))?;
    let end = if prefix.ends_with('.') {
        dotted_end(text, word.end)
    } else {
        word.end
    };
    let body = text.get(word.start + prefix.len()..end)?;
    // `sk-learn-compatible` is no key.
    let is_random = body.bytes().any(|b| b.is_ascii_digit() || b.is_ascii_uppercase())
        || body.split(['-', '_']).any(|part| part.len() >= 16);
    (end - word.start >= length_min && is_random).then_some(word.start..end)
}

/// The end of up to four more `.word`s.
fn dotted_end(text: &str, start: usize) -> usize {
    (0..4).fold(start, |end, _| match text.as_bytes()[end..] {
        [b'.', next, ..] if is_word(next) => run_end(text, end + 1, is_word),
        _ => end,
    })
}

pub(super) fn email(text: &str, word: Range<usize>) -> Option<Range<usize>> {
    if !matches!(
        text.as_bytes().get(word.end),
        Some(b'@' | b'.' | b'+' | b'%' | b'\'' | 0x80..)
    ) {
        return None;
    }
    let rest = text::prefix(&text[word.start..], 320);
    memchr::memchr2(b'@', b'%', rest.as_bytes())?;
    let local = rest
        .chars()
        .take(64)
        .take_while(|&c| c.is_alphanumeric() || "_-.+'".contains(c));
    let (local, after) = rest.split_at(local.map(char::len_utf8).sum());
    let host = after.strip_prefix('@').or_else(|| after.strip_prefix("%40"))?;
    let domain = host[..run_end(host, 0, |b| is_word(b) || b == b'.')].trim_end_matches(['.', '-']);
    let (_, top) = domain.rsplit_once('.')?;
    let is_domain = top.len() >= 2 && top.bytes().all(|b| b.is_ascii_alphabetic());
    let is_other = local == "git" || text[..word.start].ends_with("://") || among!(top, "png jpg svg js service");
    (is_domain && !is_other).then(|| word.start..word.start + rest.len() - host.len() + domain.len())
}

pub(super) fn card(text: &str, word: Range<usize>) -> Option<Range<usize>> {
    let bytes = text.as_bytes();
    // Issuers start with 2 to 6, which spares epoch times. Digits after a point are a fraction.
    if !matches!(bytes[word.start], b'2'..=b'6')
        || word.len() < 4
        || matches!(bytes[..word.start], [.., b'0'..=b'9', b'.'])
    {
        return None;
    }
    let mut digits = [0; 19];
    let mut count = 0;
    let mut group = 0;
    let mut found = None;
    for (at, &byte) in bytes.iter().enumerate().skip(word.start) {
        match byte {
            b'0'..=b'9' if count < digits.len() => {
                digits[count] = byte - b'0';
                count += 1;
                group += 1;
                if !bytes.get(at + 1).copied().is_some_and(is_word) && is_card(&digits[..count]) {
                    found = Some(word.start..at + 1);
                }
            }
            b' ' | b'-' if (4..=6).contains(&group) => group = 0,
            _ => break,
        }
    }
    found
}

fn is_card(digits: &[u8]) -> bool {
    let weigh = |(place, &digit): (usize, &u8)| {
        u32::from(if place % 2 == 1 {
            digit * 2 % 10 + digit / 5
        } else {
            digit
        })
    };
    // The cards that start with 2 have 16 digits, unlike a date and time.
    let is_issued = digits.len() >= 13 && (digits[0] != 2 || (digits.len() == 16 && (2..=7).contains(&digits[1])));
    is_issued && digits.iter().rev().enumerate().map(weigh).sum::<u32>() % 10 == 0
}
