//! Secrets in URLs and connection strings: before the host, or in the path.

use std::ops::Range;

use super::looks;
use super::scan::{is_word, run_end};
use crate::model::text;
use crate::triage::words::among;

const USERINFO_BYTES_MAX: usize = 256;
const PATH_BYTES_MAX: usize = 512;
/// What stands before Oracle's `user/password@database`.
pub(super) const ORACLE_CLIENTS: &str = "thin oci sqlplus expdp impdp";
/// The parts of a host or path after which a random segment is a secret.
pub(super) const SECRET_PATHS: &str = "hook hooks webhook webhooks webhookb2 incomingwebhook token tokens key apikey reset \
    reset-password password-reset infura alchemy hc-ping";

pub(super) fn url_password(text: &str, word: Range<usize>) -> Option<Range<usize>> {
    let is_oracle_client = among!(&text[word.clone()], ORACLE_CLIENTS);
    let after = text[word.end..].strip_prefix(|c| c == ':' || (c == ' ' && is_oracle_client))?;
    let authority = after.strip_prefix("//").or_else(|| after.strip_prefix("\\/\\/"));
    let start = text.len() - authority.unwrap_or(after).len();
    let rest = text::prefix(&text[start..], USERINFO_BYTES_MAX);
    memchr::memchr(b'@', rest.as_bytes())?;
    let rest = &rest[..run_end(rest, 0, |b| !b.is_ascii_whitespace() && !b"\"<>".contains(&b))];
    if authority.is_none() {
        return without_scheme(&text[word], rest).map(|found| start + found.start..start + found.end);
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
    (!is_port && !user.contains('/') && !looks::is_stand_in(password)).then(|| start + user.len() + 1..start + end)
}

/// The password in `rest`, which follows `word` and a colon.
fn without_scheme(word: &str, rest: &str) -> Option<Range<usize>> {
    let end = rest.rfind('@')?;
    if among!(word, ORACLE_CLIENTS) {
        return Some(rest[..end].find('/')? + 1..end);
    }
    // Go's MySQL driver has `user:password@tcp(host)`.
    if let Some(end) = rest.find("@tcp(").or_else(|| rest.find("@unix(")) {
        return Some(0..end);
    }
    // A port tells `user:password@host:5432` from an address, and from an image with a digest.
    let (host, port) = rest[end + 1..].split_once(':')?;
    let has_port = host != "sha256" && port.starts_with(|c: char| c.is_ascii_digit());
    (has_port && !rest[..end].contains([':', '/']) && looks::is_like_a_password(&rest[..end])).then_some(0..end)
}

/// The part of a webhook's or a link's path that grants access.
pub(super) fn path_secret(text: &str, word: Range<usize>) -> Option<Range<usize>> {
    let is_slack = &text[word.clone()] == "services" && text[word.end..].starts_with("/T");
    if !is_slack && !among!(&text[word.clone()], SECRET_PATHS) {
        return None;
    }
    let is_in_path = |b: u8| is_word(b) || b"/.@%=".contains(&b);
    let path_end = run_end(text::prefix(text, word.end + PATH_BYTES_MAX), word.end, is_in_path);
    let mut start = word.end + text[word.end..path_end].find('/')? + 1;
    let path = text[start..path_end].trim_end_matches('.');
    let end = start + path.len();
    if is_slack || text[word.start..].starts_with("hooks.slack.com/services/") {
        start += if is_slack { 0 } else { "services/".len() };
        return (start < end && !looks::is_worded(&text[start..end]) || !is_slack).then_some(start..end);
    }
    let is_zapier = path.starts_with("catch/");
    for segment in path.split('/') {
        if looks::is_random(segment, if is_zapier { 6 } else { 16 }) && !segment.contains('.') {
            return Some(start..end);
        }
        start += segment.len() + 1;
    }
    None
}

/// Telegram's `123456789:AA…`, alone or after the `bot` of a path.
pub(super) fn bot_token(text: &str, word: Range<usize>) -> Option<Range<usize>> {
    let id = text[word.clone()].trim_start_matches("bot");
    if id.len() < 6 || !id.bytes().all(|b| b.is_ascii_digit()) {
        return None;
    }
    let rest = &text[word.end..];
    let start = text.len() - rest.strip_prefix(':').or_else(|| rest.strip_prefix("%3A"))?.len();
    let end = run_end(text, start, is_word);
    let is_token = id.len() < word.len() || text[start..].starts_with("AA");
    (is_token && end - start >= 16).then_some(word.end - id.len()..end)
}
