//! Secrets that show by what comes before them: a scheme, a user or a name.

use std::ops::Range;

use super::scan::{is_word, run_end};
use crate::model::text;
use crate::triage::words::{among, ends_with};

/// What follows `password:` when it is a sentence and no pair.
const PROSE: &str = "yes no true false null none nil undefined required missing invalid incorrect expired must is not \
    cannot field the a an too failed error empty value string should permission access connection context";
const SCHEMES: &str = "bearer basic token digest negotiate apikey bot";
const USERINFO_BYTES_MAX: usize = 256;

/// How sure a name makes it that its value is a secret.
#[derive(Clone, Copy, PartialEq)]
enum Name {
    /// Any value is.
    Password,
    /// Errors use the word in prose too, as in "unexpected token: while".
    Token,
    /// Only a long, random value is.
    Key,
    /// Its value runs to the end of the line.
    Cookie,
}

fn name_of(name: &str) -> Option<Name> {
    // Only the end tells: `db_password` holds one, and `password_length` does not.
    let mut tail = [0; 16];
    let letters = name.bytes().rev().filter(u8::is_ascii_alphanumeric);
    let length = tail
        .iter_mut()
        .rev()
        .zip(letters)
        .map(|(slot, letter)| *slot = letter.to_ascii_lowercase())
        .count();
    let tail = &tail[tail.len() - length..];
    let ends = |suffixes: &[&str]| suffixes.iter().any(|suffix| tail.ends_with(suffix.as_bytes()));
    if ends(&["password", "passwd", "passphrase", "secret", "secretkey", "privatekey"])
        || ["_pass", "-pass", "_pwd"].iter().any(|suffix| ends_with(name, suffix))
        || matches!(name, "pwd" | "Pwd" | "pass" | "cvv" | "cvc")
    {
        Some(Name::Password)
    } else if ends(&[
        "token",
        "apikey",
        "accesskey",
        "accountkey",
        "authkey",
        "signingkey",
        "encryptionkey",
    ]) || ends(&[
        "subscriptionkey",
        "masterkey",
        "authorization",
        "credential",
        "credentials",
    ]) {
        Some(Name::Token)
    } else if ends(&["cookie", "cookies"]) {
        Some(Name::Cookie)
    } else {
        (ends(&["signature", "sessid"]) || matches!(tail, b"key" | b"sig" | b"auth" | b"jsessionid"))
            .then_some(Name::Key)
    }
}

pub(super) fn is_secret_attribute(name: &str) -> bool {
    name_of(name).is_some_and(|name| name != Name::Key) || among!(name, "auth pwd pass jwt ssn")
}

pub(super) fn bearer(text: &str, word: Range<usize>) -> Option<Range<usize>> {
    after_scheme(text, word, "bearer").filter(|token| is_random(&text[token.clone()], 6))
}

pub(super) fn basic(text: &str, word: Range<usize>) -> Option<Range<usize>> {
    after_scheme(text, word, "basic").filter(|token| {
        let token = &text[token.clone()];
        token.len().is_multiple_of(4) && token.bytes().skip(1).any(|b| b.is_ascii_uppercase()) && is_random(token, 4)
    })
}

fn after_scheme(text: &str, word: Range<usize>, scheme: &str) -> Option<Range<usize>> {
    if !text[word.clone()].eq_ignore_ascii_case(scheme) {
        return None;
    }
    let start = Some(run_end(text, word.end, |b| b == b' ')).filter(|&start| start > word.end)?;
    let end = run_end(text, start, |b| is_word(b) || b".~+/=|:".contains(&b));
    Some(start..start + text[start..end].trim_end_matches(['.', ':']).len())
}

/// Whether `value` is unlike a word: it has a digit, mixes cases or is very long.
fn is_random(value: &str, length_min: usize) -> bool {
    let has = |class: fn(&u8) -> bool| value.as_bytes().iter().skip(1).any(class);
    let is_mixed = has(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase);
    value.len() >= length_min && (has(u8::is_ascii_digit) || is_mixed || value.len() >= 16)
}

pub(super) fn url_password(text: &str, word: Range<usize>) -> Option<Range<usize>> {
    let after = text[word.end..].strip_prefix(':')?;
    let authority = after.strip_prefix("//").or_else(|| after.strip_prefix("\\/\\/"));
    let start = text.len() - authority.unwrap_or(after).len();
    let rest = text::prefix(&text[start..], USERINFO_BYTES_MAX);
    memchr::memchr(b'@', rest.as_bytes())?;
    let rest = &rest[..run_end(rest, 0, |b| !b.is_ascii_whitespace() && !b"\"<>".contains(&b))];
    if authority.is_none() {
        // Go's MySQL driver has `user:password@tcp(host)`.
        return rest.find("@tcp(").map(|end| start..start + end);
    }
    // A password may hold an unescaped `@` or `/`, so the host starts at the last `@` before the query.
    let first = rest.find('@')?;
    let end = rest[..rest[first..].find(['?', ',']).map_or(rest.len(), |at| first + at)].rfind('@')?;
    let Some((user, password)) = rest[..end].split_once(':').filter(|(user, _)| !user.contains('[')) else {
        return (first >= 20 && rest[..first].bytes().all(is_word)).then_some(start..start + first);
    };
    let is_port = password
        .split_once(['/', '?'])
        .is_some_and(|(port, _)| port.parse::<u16>().is_ok());
    (!is_port && !user.contains('/')).then(|| start + user.len() + 1..start + end)
}

pub(super) fn key_value(text: &str, word: Range<usize>) -> Option<Range<usize>> {
    let key = &text[word.clone()];
    let closed = run_end(text, word.end, |b| b"\\\"']".contains(&b));
    let spaced = run_end(text, closed, |b| b == b' ');
    let separator = match text.as_bytes()[spaced..] {
        [b':', b':', ..] | [b'=', b'=', ..] => return None,
        [b'=', b'>', ..] | [b':', b'=', ..] => 2,
        [b'=' | b':', ..] => 1,
        [b'%', b'3', b'D' | b'd', ..] => 3,
        [next, ..] if key.starts_with("--") && spaced > closed && next != b'-' => 0,
        _ => return None,
    };
    let name = name_of(key)?;
    // The end of a path, as in `open /etc/passwd: permission denied`.
    if text[..word.start].ends_with('/') && text[spaced..].starts_with(": ") {
        return None;
    }
    let start = run_end(text, spaced + separator, |b| b == b' ');
    let is_prose = text[spaced..].starts_with(": ");
    // Reading a long value only to refuse it would make the pass quadratic, so these are refused first.
    let is_pair = || text[run_end(text, start, |b| is_word(b) || b"\"'.".contains(&b))..].starts_with('=');
    if text[start..].starts_with('…') || (name == Name::Cookie && is_prose && closed == word.end && !is_pair()) {
        return None;
    }
    let (value, is_quoted) =
        quoted(text, start).map_or_else(|| (bare(text, start, name), false), |value| (value, true));
    let value = if name == Name::Cookie {
        value
    } else {
        without_scheme(text, value, is_quoted)?
    };
    let secret = &text[value.clone()];
    let is_secret = match name {
        Name::Key => {
            is_random(secret, 20)
                && secret
                    .bytes()
                    .all(|b| b.is_ascii_alphanumeric() || b"%+/=_".contains(&b))
        }
        Name::Cookie => true,
        Name::Token if is_prose && closed == word.end && key.bytes().all(|b| b.is_ascii_alphabetic()) => {
            is_random(secret, 6)
        }
        Name::Password | Name::Token if is_quoted => true,
        Name::Password | Name::Token => !is_prose || !among!(secret.trim_end_matches(['.', ':']), PROSE),
    };
    is_secret.then_some(value)
}

/// The inside of a string that opens at `start`, however deeply its quotes are escaped.
fn quoted(text: &str, start: usize) -> Option<Range<usize>> {
    let bytes = text.as_bytes();
    let opening = run_end(text, start, |b| b == b'\\');
    let quote = *bytes.get(opening).filter(|b| b"\"'`".contains(b))?;
    let depth = opening - start;
    let mut escapes = 0;
    for (at, &byte) in bytes.iter().enumerate().skip(opening + 1) {
        if byte == b'\n' || (byte == quote && escapes % (2 * depth + 2) <= depth) {
            return Some(opening + 1..at - escapes.min(depth));
        }
        escapes = if byte == b'\\' { escapes + 1 } else { 0 };
    }
    Some(opening + 1..text.len())
}

fn bare(text: &str, start: usize, name: Name) -> Range<usize> {
    if text[start..].starts_with(['{', '[', '(']) {
        return start..start;
    }
    // A value that is judged by its looks may be refused, so reading it must be bounded.
    let end = match name {
        Name::Key => run_end(text::prefix(text, start + 512), start, |b| {
            is_word(b) || b"%+/=".contains(&b)
        }),
        Name::Cookie => run_end(text, start, |b| !b"\n\"'\\".contains(&b)),
        Name::Password | Name::Token => {
            run_end(text, start, |b| !b.is_ascii_whitespace() && !b"&;,\"'\\)}".contains(&b))
        }
    };
    start..end
}

/// Leaves the `Token` of `Authorization: Token abc` readable. Bearer and basic have their own rules.
fn without_scheme(text: &str, value: Range<usize>, is_quoted: bool) -> Option<Range<usize>> {
    let end = run_end(text, value.start, is_word);
    let scheme = &text[value.start..end];
    if !among!(scheme, SCHEMES) || !text[end..].starts_with(' ') {
        return Some(value);
    }
    if bearer(text, value.start..end)
        .or_else(|| basic(text, value.start..end))
        .is_some()
    {
        return None;
    }
    Some(if is_quoted {
        end + 1..value.end
    } else {
        bare(text, end + 1, Name::Token)
    })
}
