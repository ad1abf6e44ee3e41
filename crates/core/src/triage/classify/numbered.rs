//! Finds the codes that mean little by themselves, such as `1205`, `08S01` and `LOADING`.
//!
//! Only the notation tells such a code from a line number, a count or an ordinary word.

use super::chunk::Chunk;
use super::rules::Rules;
use super::status;
use super::token::{OTHER, Word};
use crate::triage::words::{among, ends_with};

/// Words that make the number after them a code, as the name of any error's class does.
const LABELS: &str = "code errorcode error_code error-code errcode err_code sqlcode sqlerrorcode pgcode resultcode \
    result_code reasoncode reason_code returncode sqlstate sql_state sql_state_code errornumber errnum errno err \
    failure msg rc ret val reason status curl curl_errno curl_code connack";
/// A chunk ends at a letter outside ASCII, which leaves `digo` of `código`.
const LABELS_IN_OTHER_LANGUAGES: &str =
    "fehler fehlercode fehlernummer erreur errore erro fout foutcode fel hata chyba codice codigo digo kod";
const LABELS_IN_OTHER_SCRIPTS: [&str; 13] = [
    "错误",
    "錯誤",
    "代码",
    "代碼",
    "エラー",
    "コード",
    "오류",
    "코드",
    "шибк",
    "код",
    "Код",
    "łąd",
    "ỗi",
];
/// Words that make a label mean something else: `exit code`, `zip code`.
const OTHER_SUBJECTS: &str = "exit exited zip area postal post product item order promo country";
/// Words that come before a row's values in parentheses.
const BEFORE_VALUES: &str = "values in parameters params args contains row";
const WINDOWS_LABELS: &str = "winerror win32exception socketexception getlasterror lasterror wsagetlasterror win32";
/// The high half of an HRESULT whose low half is a Windows error number.
const HRESULT_OF_WIN32: u32 = 0x8007;
const SQLSTATE_LENGTH: usize = 5;
const CODE_BYTES_MAX: usize = 16;
/// The most punctuation between a label and its code, as in `"code" => "`.
const GAP_BYTES_MAX: usize = 7;

/// A code that some rule mentions.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Code {
    pub(super) word: Word,
    pub(super) list: List,
}

/// Which list of codes a code is from, as far as its notation tells.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum List {
    /// The one with this mark.
    Marked(&'static str),
    /// That of any product which the text names.
    OfProduct,
    /// It may not be a code at all, so it counts only for a rule that asks for no list.
    Unknown,
}

pub(super) fn find(rules: &Rules, earlier: &str, previous: &str, chunk: Chunk<'_>) -> Option<Code> {
    match chunk.text.as_bytes() {
        [b'0'..=b'9', ..] => windows_hresult(rules, chunk)
            .or_else(|| mail_status(rules, previous, chunk.text))
            .or_else(|| number(rules, earlier, previous, chunk)),
        [b'A'..=b'Z', b'A'..=b'Z', ..] => capitals(rules, previous, chunk),
        _ => None,
    }
}

/// `text` as a code, if a rule mentions it.
pub(super) fn known(rules: &Rules, text: &str, list: List) -> Option<Code> {
    let word = rules.spelled(text.as_bytes());
    (word != OTHER).then_some(Code { word, list })
}

/// `0x80072EE2` and `-2147012894` are both Windows error 12002.
fn windows_hresult(rules: &Rules, Chunk { text, gap, .. }: Chunk<'_>) -> Option<Code> {
    if text.len() != "0x80072EE2".len() {
        return None;
    }
    let hresult = match text.strip_prefix("0x") {
        Some(digits) => u32::from_str_radix(digits, 16).ok()?,
        None if gap.ends_with('-') => text.parse::<u32>().ok()?.wrapping_neg(),
        None => return None,
    };
    if hresult >> 16 != HRESULT_OF_WIN32 {
        return None;
    }
    known(rules, &(hresult & 0xFFFF).to_string(), List::Marked("#windows"))
}

/// The `5.7.8` of `535 5.7.8`, `535-5.7.8` or Python's `(535, b'5.7.8`. With no reply before it, it is a version.
fn mail_status(rules: &Rules, previous: &str, text: &str) -> Option<Code> {
    let (reply, status) = match text.as_bytes() {
        [b'4' | b'5', b'.', ..] => (previous, text),
        [b'4' | b'5', _, _, b'-', b'4' | b'5', b'.', ..] => text.split_once('-')?,
        _ => return None,
    };
    let is_reply = matches!(reply.as_bytes(), [b'4' | b'5', b'0'..=b'5', b'0'..=b'9'] | b"b");
    known(rules, status, List::Marked("#smtp")).filter(|_| is_reply)
}

fn number(rules: &Rules, earlier: &str, previous: &str, chunk: Chunk<'_>) -> Option<Code> {
    let Chunk { text, gap, after } = chunk;
    if text.len() >= CODE_BYTES_MAX || !text.bytes().all(|b| b.is_ascii_alphanumeric()) {
        return None;
    }
    let mut signed = [b'-'; CODE_BYTES_MAX];
    signed[1..=text.len()].copy_from_slice(text.as_bytes());
    signed.make_ascii_lowercase();
    let start = usize::from(!gap.ends_with('-'));
    let word = rules.spelled(&signed[start..=text.len()]);
    // Spring's log has the process id between the level and three dashes.
    if word == OTHER || status::is_count(after) || after.starts_with(" ---") {
        return None;
    }
    let label = previous.rsplit('.').next().unwrap_or(previous);
    let list = if is_labelled(earlier, label, chunk) {
        list_of_label(earlier, label, gap)
    } else {
        list_of_punctuation(earlier, previous, chunk)?
    };
    Some(Code { word, list })
}

fn is_labelled(earlier: &str, label: &str, Chunk { text, gap, .. }: Chunk<'_>) -> bool {
    if !gap.is_ascii() && LABELS_IN_OTHER_SCRIPTS.iter().any(|label| gap.contains(label)) {
        return true;
    }
    let is_label = is_always_label(label)
        || (among!(label, "number") && (among!(earlier, "error") || gap.contains([':', '='])))
        || (among!(label, "state") && text.len() == SQLSTATE_LENGTH);
    // `Key (code)=(28000)` is a column's value.
    is_label && gap.len() <= GAP_BYTES_MAX && !gap.contains([',', ';', ')']) && !among!(earlier, OTHER_SUBJECTS)
}

fn is_always_label(word: &str) -> bool {
    let is_class = (ends_with(word, "error") || ends_with(word, "exception")) && !among!(word, status::VALUE_ERRORS);
    is_class || among!(word, LABELS) || among!(word, WINDOWS_LABELS) || among!(word, LABELS_IN_OTHER_LANGUAGES)
}

/// Whether `word` makes a code of the number after it in any text.
pub(super) fn may_be_label(word: &str) -> bool {
    is_always_label(word) || among!(word, "number state")
}

fn list_of_label(earlier: &str, label: &str, gap: &str) -> List {
    // An `errno` in JSON is as often a web API's own number.
    let is_errno = among!(label, "errno") && !gap.starts_with(['"', '\'']);
    if among!(label, WINDOWS_LABELS) || among!(earlier, "win32 windows winsock winhttp") {
        List::Marked("#windows")
    } else if is_errno || among!(earlier, "os") {
        List::Marked("#errno")
    } else if label == "Msg" && gap == " " {
        List::Marked("#mssql")
    } else {
        List::OfProduct
    }
}

/// `None` unless punctuation alone shows a code: `(2006, "…")`, `1205 (HY000):`, `[08S01]`, `#1045 - `, `(10054)`.
fn list_of_punctuation(earlier: &str, previous: &str, Chunk { text, gap, after }: Chunk<'_>) -> Option<List> {
    let opening = gap.trim_end_matches(['\'', '"', '-']);
    let closing = after.trim_start_matches(['\'', '"']);
    // A plain number in brackets is usually a process, a thread or a value.
    let is_plain = !text.starts_with('0') && text.bytes().all(|b| b.is_ascii_digit());
    let is_code = if opening.ends_with(['(', '（']) {
        let is_enclosed = closing.starts_with([')', '）']);
        // `Orders.cs(1205)` is a line, and `sleep(1205)` a call.
        let is_argument = is_enclosed && opening == "(";
        let is_value = among!(previous, BEFORE_VALUES) || opening.contains("),") || opening.contains(")=");
        if is_argument || is_value {
            return None;
        }
        if is_enclosed && is_plain {
            return Some(List::Unknown);
        }
        is_enclosed || is_quoted_sentence(closing)
    } else if opening.ends_with('[') {
        closing.starts_with(']') && (!is_plain || earlier == "SQLSTATE")
    } else {
        let before_sqlstate = matches!(after.as_bytes(), [b' ', b'(', _, _, _, _, _, b')', b':', ..]);
        // .NET puts an HRESULT between an exception's class and its message.
        let starts_message = previous.is_empty() || previous.starts_with("0x");
        before_sqlstate
            || (starts_message && text.len() == SQLSTATE_LENGTH && after.starts_with(": "))
            || (starts_message && gap.ends_with('#') && after.starts_with(" - "))
    };
    is_code.then_some(List::OfProduct)
}

/// Whether a tuple goes on with a message, as Python prints a driver's error.
fn is_quoted_sentence(rest: &str) -> bool {
    let Some(second) = rest.strip_prefix(", ") else {
        return false;
    };
    let Some(quoted) = second.trim_start_matches(['b', 'u']).strip_prefix(['\'', '"']) else {
        return false;
    };
    let first_word_end = quoted.find(|c: char| matches!(c, ' ' | ',' | ')') || !c.is_ascii());
    first_word_end.is_some_and(|at| !quoted[at..].starts_with([',', ')']))
}

/// A word in capitals that starts a message, as Redis's codes do.
fn capitals(rules: &Rules, previous: &str, Chunk { text, gap, after }: Chunk<'_>) -> Option<Code> {
    let starts_message = previous.is_empty() || gap != " ";
    let in_shouted_sentence = matches!(after.as_bytes(), [b' ', b'A'..=b'Z', b'A'..=b'Z', ..]);
    if !starts_message || in_shouted_sentence || !after.starts_with(' ') {
        return None;
    }
    known(rules, text, List::OfProduct)
}
