//! Tells the numbers that say which error it is from those that vary between its repeats.

use crate::triage::{stencil::Blank, words::among};

/// Words whose number says which error it is.
pub(super) const CODE_LEADS: &str = "errno status code http signal sqlstate";

/// `17`, `250ms` or `a81f`.
pub(super) fn is_number(word: &str) -> bool {
    let bytes = word.as_bytes();
    let digits = bytes.iter().take_while(|b| b.is_ascii_digit()).count();
    let is_hex = |b: &u8| matches!(b, b'0'..=b'9' | b'a'..=b'f');
    (digits > 0 && matches!(&bytes[digits..], b"" | b"s" | b"ms"))
        || (bytes.len() >= 4 && bytes.iter().all(is_hex) && bytes.iter().any(u8::is_ascii_digit))
}

/// Whether a shape is likely to have what is in `blank`, as with `status: 404`, `ORA-00942` or `utf-8`.
pub(in crate::triage) fn may_read(text: &str, Blank { span, is_id }: &Blank) -> bool {
    match &text.as_bytes()[..span.start] {
        _ if *is_id => false,
        [.., b'A'..=b'Z' | b' ' | b'f', b'-'] => true,
        _ if span.len() > 3 => false,
        before => {
            let last = before.iter().rposition(u8::is_ascii_alphanumeric);
            let end = last.map_or(0, |last| last + 1);
            let letters = before[..end].iter().rev().take_while(|b| b.is_ascii_alphabetic());
            among!(&text[end - letters.count()..end], CODE_LEADS)
        }
    }
}
