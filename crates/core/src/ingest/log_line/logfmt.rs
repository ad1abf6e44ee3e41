//! Splits a line of `name=value` fields, which may follow a time, a level and a message.

use std::borrow::Cow;

use super::names::Role;
use crate::ingest::json_value::Json;

/// How many words may stand before a level: a date, a time, a zone and a thread, say.
const WORDS_BEFORE_LEVEL_MAX: usize = 4;
const LEVELS: &str = "ERROR ERRO ERR EROR WARN WARNING WRN FATAL FATA FTL PANIC DPANIC CRIT CRITICAL";
const FIELDS_MAX: usize = 256;

pub(super) struct Parsed<'a> {
    /// What stands before the fields, without the time and the level.
    pub(super) message: &'a str,
    pub(super) fields: Vec<(&'a str, Cow<'a, str>)>,
}

/// `None` for several lines, for a line that names no error, and for a sentence that happens to have a `=`.
pub(super) fn parse(line: &str) -> Option<Parsed<'_>> {
    let (_, error) =
        names(line).find(|&(start, end)| matches!(Role::of(&line[start..end]), Role::Error | Role::Stack))?;
    if line.contains('\n') {
        return None;
    }
    let (lead, mut rest) = line.split_at(names(line).next()?.0);
    let message = match after_level(lead) {
        Some(message) => message,
        None if lead.is_empty() || line[error..].starts_with("=\"") => lead,
        None => return None,
    };
    let mut fields = Vec::new();
    while !rest.is_empty() {
        let (name, after_name) = rest.split_once('=')?;
        if fields.len() == FIELDS_MAX || !name.bytes().all(is_in_name) {
            return None;
        }
        let (value, after_value) = value(after_name)?;
        fields.push((name, value));
        rest = after_value.trim_ascii_start();
    }
    Some(Parsed {
        message: message.trim().trim_matches('"'),
        fields,
    })
}

/// What follows the level, if the first words have one.
pub(super) fn after_level(lead: &str) -> Option<&str> {
    // klog writes `E0102 15:04:05.000000 1 file.go:12] `.
    if let [b'E' | b'W' | b'F', b'0' | b'1', _, _, _, b' ', ..] = lead.as_bytes() {
        return Some(lead.split_once("] ")?.1);
    }
    let mut rest = lead;
    for _ in 0..=WORDS_BEFORE_LEVEL_MAX {
        let (word, after) = rest.trim_ascii_start().split_once([' ', '\t'])?;
        let level = word.trim_start_matches('[').split(['[', ']', ':']).next()?;
        if LEVELS.split(' ').any(|known| known.eq_ignore_ascii_case(level)) {
            // structlog pads the level inside its brackets.
            return Some(after.trim_start_matches([' ', ']']));
        }
        // Only times and the like come first. After a plain word, "error" is part of a sentence.
        if word.bytes().all(|byte| byte.is_ascii_lowercase()) {
            return None;
        }
        rest = after;
    }
    None
}

/// Where each word starts and ends that has a `=` after it.
fn names(text: &str) -> impl Iterator<Item = (usize, usize)> {
    let bytes = text.as_bytes();
    memchr::memchr_iter(b'=', bytes).filter_map(|end| {
        let length = bytes[..end].iter().rev().take_while(|&&byte| is_in_name(byte)).count();
        let start = end - length;
        let starts_word = start == 0 || bytes[start - 1].is_ascii_whitespace();
        (length > 0 && starts_word).then_some((start, end))
    })
}

fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.' | b'@')
}

/// The value that `text` starts with, and the rest. Without quotes it runs to the next name, as `tracing` writes it.
fn value(text: &str) -> Option<(Cow<'_, str>, &str)> {
    if !text.starts_with(['"', '\'']) {
        let next = names(text).find(|&(start, _)| start > 0);
        let (value, rest) = text.split_at(next.map_or(text.len(), |(start, _)| start));
        return Some((value.trim_end().into(), rest));
    }
    let (quoted, rest) = text.split_at(quoted_length(text.as_bytes())?);
    // Go's escapes are nearly those of JSON. A value with any other is kept as it was written.
    let unescaped = Json::parse(quoted).and_then(Json::string);
    Some((unescaped.unwrap_or(quoted[1..quoted.len() - 1].into()), rest))
}

/// The length of the quoted value that `text` starts with, including both quotes.
fn quoted_length(text: &[u8]) -> Option<usize> {
    let quote = *text.first()?;
    let mut at = 1;
    while *text.get(at)? != quote {
        at += if text[at] == b'\\' { 2 } else { 1 };
    }
    Some(at + 1)
}
