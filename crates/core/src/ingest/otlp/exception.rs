//! Reads an exception's type, message and stack trace, as the runtimes of several languages write them.

use crate::model::text;

/// So much of a message is compared.
pub(super) const MESSAGE_BYTES_MAX: usize = 200;
/// Room for such a message after its type.
const LINE_BYTES_MAX: usize = 320;
const PYTHON_STACK: &str = "Traceback (most recent call last):";
/// What Java, Node and .NET write before a cause.
const CAUSE_MARKS: [&str; 3] = ["Caused by: ", "[cause]: ", "---> "];
/// What Node's `fetch` throws, as a `TypeError`, for any call that got no answer.
pub(super) const FETCH_FAILED: &str = "fetch failed";
const BUGS: [&str; 13] = [
    "AttributeError",
    "IndexError",
    "KeyError",
    "NameError",
    "NoMethodError",
    "NullPointerException",
    "NullReferenceException",
    "ClassCastException",
    "RangeError",
    "ReferenceError",
    "TypeError",
    "UnboundLocalError",
    "ZeroDivisionError",
];

/// Python names a type's module in a span, but not in a log record.
pub(super) fn short_type(kind: &str) -> &str {
    kind.rsplit('.').next().unwrap_or_default()
}

pub(super) fn short_message(message: &str) -> &str {
    let first_line = message.trim().lines().next().unwrap_or_default();
    text::prefix(first_line, MESSAGE_BYTES_MAX)
}

/// Whether the language raised it for a mistake in the program. That is a failure of its own, whatever came before.
pub(super) fn is_a_bug(kind: &str, message: &str) -> bool {
    BUGS.contains(&short_type(kind)) && !message.contains("fetch")
}

/// Whether it is of the sort that HTTP clients raise for an answer.
pub(super) fn is_about_a_response(kind: &str, message: &str) -> bool {
    let words = format!("{kind} {}", short_message(message)).to_ascii_lowercase();
    let signs = ["http", "status", "response", "apierror", "apiexception", "error code"];
    signs.iter().any(|sign| words.contains(sign))
}

/// The numbers in `text` that could be the HTTP status of a failure.
pub(super) fn statuses_in(text: &str) -> impl Iterator<Item = u32> {
    text.split(|letter: char| !letter.is_ascii_alphanumeric() && !"./-".contains(letter))
        .filter_map(|word| word.trim_end_matches('.').parse().ok())
        .filter(|status| (400..600).contains(status))
}

/// The lines of a stack trace that name an exception, each as `Type: message`. The root cause is the first.
pub(super) fn chain(stack: &str) -> Vec<&str> {
    let lines: Vec<_> = if stack.contains(PYTHON_STACK) {
        let names_one = |line: &&str| {
            let kind = line.split_once(": ").map_or(*line, |(kind, _)| kind);
            !kind.is_empty() && !kind.contains(' ')
        };
        stack.lines().filter(names_one).collect()
    } else {
        let cause = |line| CAUSE_MARKS.iter().find_map(|mark| str::split_once(line, mark));
        let causes = stack.lines().rev().filter_map(cause);
        causes.map(|(_, named)| named.trim_end_matches(" {")).collect()
    };
    lines
        .into_iter()
        .map(|line| text::prefix(line, LINE_BYTES_MAX))
        .collect()
}
