//! Reduces an error to its shape, and hashes that.
//!
//! Conditions are keyed by the result across replicas and releases, so a change here splits them
//! during an upgrade. A test pins some values.

mod notations;
mod numbers;
mod random;

use std::borrow::Cow;

pub(crate) use self::notations::has_notation;
pub(super) use self::numbers::may_read;
use self::{numbers::CODE_LEADS, random::is_random};
use super::lines::{self, Role};
use super::mask::mask_length;
use super::plain;
use super::texts::Texts;
use super::words::{among, ends_with};
use crate::model::text;

const END_BYTES_MAX: usize = 16 * 1024;
const LINES_MAX: usize = 4;
const LINE_BYTES_MAX: usize = 1024;
const DOCUMENT_BYTES_MAX: usize = 4096;
/// Stands for a run of values of any length, so that lists do not split a group.
const VALUE: &str = "* ";

/// Fields whose value is the error itself.
const MESSAGE_FIELDS: &str = "msg message error err exc exception reason cause detail details description desc event \
    type exc_type kind code status";
/// Words that a name follows.
const NAME_LEADS: &str = "user username login account tenant customer host hostname";
/// Words that are no name, even there.
const GRAMMAR: &str = "is was has had not does did cannot can could may must should will and or to for from in on at \
    with by of the a an id name already failed error unknown invalid found missing locked disabled expired exists \
    created deleted suspended unreachable down denied request limit session authentication";
const CALENDAR: &str = "mon tue wed thu fri sat sun monday tuesday wednesday thursday friday saturday sunday jan feb \
    mar apr may jun jul aug sep oct nov dec january february march april june july august september october november \
    december";
const UNITS: &str = "b kb mb gb tb kib mib gib byte bytes ns us ms s sec secs second seconds millisecond milliseconds \
    min mins minute minutes h hour hours day days am pm utc gmt z est edt pst pdt cet cest";

pub(super) fn of(texts: &Texts<'_>) -> String {
    let mut shape = String::with_capacity(256);
    shape.extend([text::composed(&texts.error_type).trim(), "\n"]);
    let mut has_words = false;
    let mut has_frame = false;
    for text in [&texts.message, &texts.detail, &texts.log]
        .into_iter()
        .filter(|text| !text.is_empty())
    {
        let text = text::composed(text);
        let text = plain::ends(&text, END_BYTES_MAX);
        let text = plain::unescape(&text);
        // An accent may have been written as an escape.
        let text = text::composed(&text);
        let (lines, frame) = outline(&text);
        if !has_words {
            has_words = !lines.is_empty();
            push_statement(&mut shape, &texts.error_type, &lines, &text);
        }
        if let Some(frame) = frame.filter(|_| !has_frame) {
            has_frame = true;
            push_frame(&mut shape, frame);
        }
    }
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(shape.as_bytes()))
}

/// The words of `lines`, which state the error in the text `whole`, and then the names that they quote.
fn push_statement(shape: &mut String, error_type: &str, lines: &[&str], whole: &str) {
    let statement: Cow<'_, str> = match lines {
        [line] => text::prefix(line, LINE_BYTES_MAX).into(),
        _ => {
            let lines: Vec<_> = lines.iter().map(|line| text::prefix(line, LINE_BYTES_MAX)).collect();
            lines.join("\n").into()
        }
    };
    let mut names = String::new();
    for line in notations::read(error_type, &statement, &mut names).split('\n') {
        push_line(shape, line);
    }
    // Zod and Prisma print a document, and name the field far down in it.
    let opens_document = |line: &&str| line.ends_with('[') || line.contains("` invocation");
    if lines.iter().any(opens_document) {
        notations::read(error_type, text::prefix(whole, DOCUMENT_BYTES_MAX), &mut names);
    }
    shape.push_str(&names);
}

/// The lines that state the error, and its innermost frame.
fn outline(text: &str) -> (Vec<&str>, Option<&str>) {
    let mut said = Vec::new();
    let mut frame = None;
    for (role, line) in lines::roles(text) {
        match role {
            Role::Text if line.ends_with(':') && line.contains(" panicked at ") => frame = frame.or(Some(line)),
            // Ruby puts the innermost frame and the message on one line.
            Role::Text if said.is_empty() && line.contains(":in ") && line.contains("': ") => {
                let (place, message) = line.split_once("': ").unwrap_or_default();
                return (vec![message], Some(place));
            }
            Role::Text if said.len() < LINES_MAX && !line.starts_with("note: ") => said.push(line),
            Role::PythonFrame => {
                said = Vec::new();
                frame = Some(line);
            }
            Role::Frame => {
                frame = frame.or(Some(line));
                if !said.is_empty() {
                    break;
                }
            }
            Role::Text | Role::Noise => {}
        }
    }
    (said, frame)
}

/// The function and file of a frame, without directories, arguments, line numbers or build hashes.
fn push_frame(shape: &mut String, frame: &str) {
    let frame = frame.split_once(" panicked at ").map_or(frame, |(_, place)| place);
    shape.push('\n');
    for part in frame.split([' ', '(', ')', '"', ',', ':']) {
        let name = part.rsplit(['/', '\\']).next().unwrap_or(part);
        for word in name.split(['.', '-', '$', '{', '}']).filter(|word| !word.is_empty()) {
            if !word.starts_with(|c: char| c.is_ascii_digit()) && word.bytes().filter(u8::is_ascii_digit).count() < 3 {
                shape.extend([word, " "]);
            }
        }
    }
}

fn push_line(shape: &mut String, line: &str) {
    let mut rest = line;
    let mut earlier = "";
    let mut previous = "";
    while let Some(start) = rest.find(|c: char| c.is_alphanumeric() || matches!(c, '/' | '\\' | '_') || opens(c)) {
        let (gap, here) = rest.split_at(start);
        let is_message = (gap.contains([':', '=', '(']) && is_message_field(previous))
            || (gap == ", " && follows_error_number(&line[..line.len() - rest.len()]));
        if let Some(length) = mask_length(here).or_else(|| quoted_value(here, is_message || rest.len() == line.len())) {
            push_value(shape);
            rest = &here[length..];
            previous = "";
            continue;
        }
        let opening = here.len() - here.trim_start_matches(opens).len();
        if opening > 0 && !here[opening..].starts_with(char::is_alphanumeric) {
            rest = &here[opening..];
            continue;
        }
        let (word, after) = here[opening..].split_at(word_length(&here[opening..]));
        let is_key = after.starts_with('=');
        let is_assigned = gap.trim_start().starts_with('=') && (gap.ends_with('=') || gap.starts_with(' '));
        let is_named = matches!(gap, " " | ": ") && is_name(earlier, previous, word, after);
        let follows_value = shape.ends_with(VALUE);
        let is_value = !is_key && ((is_assigned && !is_message) || is_named || (follows_value && among!(word, UNITS)));
        if is_error_code(previous, word) || !(is_value || is_variable(word, after)) {
            shape.extend([word, " "]);
        } else {
            push_value(shape);
        }
        // The quote that closes a field's name opens nothing.
        let after = after.trim_start_matches(['.', '!', '?']);
        rest = after.strip_prefix(['"', '\'', '`']).unwrap_or(after);
        earlier = previous;
        previous = word;
    }
}

/// Python's database drivers print `(1213, 'Deadlock found')`.
fn follows_error_number(before: &str) -> bool {
    let lead = before.trim_end_matches(|c: char| c.is_ascii_digit());
    lead.len() < before.len() && lead.ends_with('(')
}

fn opens(c: char) -> bool {
    matches!(c, '"' | '\'' | '`' | '[' | '“' | '‘')
}

fn push_value(shape: &mut String) {
    if !shape.ends_with(VALUE) {
        shape.push_str(VALUE);
    }
}

fn is_message_field(word: &str) -> bool {
    among!(word, MESSAGE_FIELDS) || ends_with(word, "error") || ends_with(word, "exception")
}

/// The length of the quoted value that `text` starts with. A field's name is none, nor is a message.
fn quoted_value(text: &str, may_be_message: bool) -> Option<usize> {
    let opening = text.chars().next()?;
    let closings: &[char] = match opening {
        '"' => &['"'],
        '\'' => &['\''],
        '`' => &['`', '\''],
        '“' | '‘' => &['”', '’'],
        _ => return None,
    };
    let inside = &text[opening.len_utf8()..];
    let closes = |&(at, quote): &(usize, &str)| !inside[at + quote.len()..].starts_with(char::is_alphanumeric);
    let (length, closing) = inside.match_indices(closings).find(closes)?;
    let value = &inside[..length];
    let after = &inside[length + closing.len()..];
    let is_field = after.starts_with(':') && among!(value, MESSAGE_FIELDS);
    let is_message = may_be_message && (value.contains(' ') || after.starts_with([',', '}']));
    (!is_field && !is_message).then_some(text.len() - after.len())
}

/// A URL runs to the next space, and anything else to the next delimiter. Never zero.
fn word_length(text: &str) -> usize {
    let ends_word = |&(at, c): &(usize, char)| {
        if c.is_ascii_alphanumeric() {
            return false;
        }
        let is_apostrophe = c == '\'' && text[at + 1..].starts_with(char::is_alphabetic);
        at > 0 && !is_apostrophe && (c.is_whitespace() || (c.is_ascii() && b"\"'`,;:=()[]{}<>|".contains(&(c as u8))))
    };
    let mut end = text.char_indices().find(ends_word).map_or(text.len(), |(at, _)| at);
    if text[end..].starts_with("://") || text[end..].starts_with(":\\") {
        end = text.find([' ', '"', '\'']).unwrap_or(text.len());
    }
    text[..end].trim_end_matches(['.', '!', '?']).len()
}

/// Whether `word` stands where a user's or a host's name goes.
fn is_name(earlier: &str, previous: &str, word: &str, after: &str) -> bool {
    let is_led = among!(previous, NAME_LEADS) || (previous == "for" && after.starts_with(" from "));
    let is_owner = previous == "for" && among!(earlier, "password publickey login");
    (is_led || is_owner) && !among!(word, GRAMMAR) && !among!(word, NAME_LEADS)
}

/// `errno 13`, `status 404`, `E0308`, `TS2345`, `ORA-00942`.
fn is_error_code(previous: &str, word: &str) -> bool {
    let number = word.trim_start_matches(|c: char| c.is_ascii_uppercase() || c == '-');
    let prefix = &word[..word.len() - number.len()];
    number.bytes().all(|b| b.is_ascii_digit())
        && match prefix {
            "" => number.len() <= 3 && among!(previous, CODE_LEADS),
            "ORA-" | "SQL" => true,
            _ => number.len() >= 4 && among!(previous, "error warning"),
        }
}

fn is_variable(word: &str, after: &str) -> bool {
    if ends_with(word, "error") || ends_with(word, "exception") {
        return word.contains('/');
    }
    let is_hex = (word.len() >= 8 || (word.len() == 2 && after.starts_with(':')))
        && word.bytes().all(|b| b.is_ascii_hexdigit() || b == b'-');
    // A host, a file or a package, but not a method that is being named as the culprit.
    let is_dotted = word.contains('.') && !after.starts_with('(') && !after.starts_with(" is not ");
    let is_date = word.starts_with(|c: char| c.is_ascii_uppercase()) && among!(word, CALENDAR);
    let has_digit = word.contains(|c: char| c.is_ascii_digit()) && !among!(word, "ipv4 ipv6 utf8 utf-8 base64 s3");
    let is_place = word.contains(['/', '\\', '@']) && !word.eq_ignore_ascii_case("i/o");
    has_digit || is_place || is_hex || is_dotted || is_date || among!(word, "true false") || is_random(word)
}
