//! Secrets that show by their shape. Each search either consumes what it reads or reads a bounded
//! way ahead, which keeps redaction linear.

use std::ops::Range;

use super::looks;
use super::scan::{is_word, run_end};
use crate::model::text;
use crate::triage::words::among;

/// How vendors' keys begin, and the least length of a whole one.
#[rustfmt::skip]
pub(super) const KEY_PREFIXES: &[(&str, usize)] = &[
    ("sk-", 16), ("sk_", 16), ("rk_live_", 16), ("rk_test_", 16), ("whsec_", 20), ("gsk_", 24), ("xai-", 24),
    ("pplx-", 24), ("hf_", 24), ("r8_", 24), ("nvapi-", 24), ("AIza", 30), ("GOCSPX-", 24), ("ghp_", 20), ("gho_", 20),
    ("ghu_", 20), ("ghs_", 20), ("ghr_", 20), ("github_pat_", 30), ("glpat-", 20), ("glsa_", 24), ("xoxb-", 16),
    ("xoxp-", 16), ("xoxa-", 16), ("xoxr-", 16), ("xoxs-", 16), ("xapp-", 16), ("npm_", 36), ("pypi-", 40),
    ("dop_v1_", 30), ("dckr_pat_", 24), ("shpat_", 30), ("shpss_", 30), ("sntrys_", 30), ("lin_api_", 30), ("dapi", 34),
    ("ya29.", 24), ("SG.", 40), ("hvs.", 24), ("hvb.", 24), ("glrt-", 20), ("glptt-", 20), ("gldt-", 20), ("glc_", 30),
    ("sntryu_", 30), ("shpca_", 30), ("sq0atp-", 24), ("sq0csp-", 24), ("ATATT", 40), ("NRAK-", 24), ("PMAK-", 30),
    ("xkeysib-", 30), ("sbp_", 30), ("ntn_", 30), ("figd_", 30), ("tskey-", 24), ("AGE-SECRET-KEY-", 30),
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
    // Discord's bot tokens have three parts, of which the second has six signs.
    if rest.starts_with(['M', 'N', 'O']) && (24..=28).contains(&word.len()) && text[word.end..].starts_with('.') {
        let end = dotted_end(text, word.end);
        let is_token = end >= word.end + 35
            && text.as_bytes()[word.end + 7] == b'.'
            && !looks::is_worded(&text[word.end + 8..end]);
        return is_token.then_some(word.start..end);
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

/// A hash in the form that `crypt`, Django, Werkzeug, PostgreSQL or LDAP stores it.
pub(super) fn password_hash(text: &str, word: Range<usize>) -> Option<Range<usize>> {
    let scheme = &text[word.clone()];
    let is_crypt = text[..word.start].ends_with('$')
        && among!(
            scheme,
            "1 2a 2b 2x 2y 5 6 7 y p apr1 argon2i argon2d argon2id scrypt pbkdf2 pbkdf2-sha256 pbkdf2-sha512"
        );
    let is_ldap = text[..word.start].ends_with('{') && among!(scheme, "ssha sha ssha256 ssha512");
    if !is_crypt
        && !is_ldap
        && !among!(
            scheme,
            "pbkdf2 pbkdf2_sha1 pbkdf2_sha256 scrypt argon2 bcrypt_sha256 scram-sha-256"
        )
    {
        return None;
    }
    let near = text::prefix(text, word.end + 512);
    let mut end = word.end + usize::from(is_ldap && text[word.end..].starts_with('}'));
    loop {
        end = run_end(near, end, |b| is_word(b) || b"$./+=:".contains(&b));
        // Argon2 lists its parameters: `m=65536,t=3`.
        match near.as_bytes()[end..] {
            [b',', _, b'=', ..] => end += 1,
            _ => break,
        }
    }
    let hash = text[word.end..end].trim_end_matches(':');
    let is_hash =
        hash.len() >= 24 && (is_ldap || hash.matches('$').count() >= 2 || (is_crypt && hash.starts_with('$')));
    is_hash.then(|| word.start - usize::from(is_crypt || is_ldap)..word.end + hash.len())
}
