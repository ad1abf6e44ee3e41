//! Makes a failure of an error, and cuts a failure down to size.

use std::{error::Error, fmt::Write};

use faultgate_proto::v1::Failure;
use prost::Message;

use crate::held::{GuardError, Held};

/// A limit, because a chain of causes may be a cycle.
const CAUSES_MAX: usize = 16;
/// Half the gateway's limit. A record over that limit would get its whole batch refused.
pub(crate) const RECORD_BYTES_MAX: usize = 128 << 10;

/// A failure whose message is `error` and its causes, as `outer: inner: root`. The gateway
/// classifies it by that text. For a `Box<dyn Error>` or an `anyhow::Error`, pass `&*error`.
///
/// Say more with `Failure { code: "CARD_DECLINED".into(), ..failure(&error) }`.
pub fn failure<E: Error + ?Sized>(error: &E) -> Failure {
    let mut message = String::new();
    // Unlike `to_string`, this does not panic when a `Display` fails.
    _ = write!(message, "{error}");
    let mut error_type = type_name::<E>();
    for cause in std::iter::successors(error.source(), |&cause| cause.source()).take(CAUSES_MAX) {
        if cause.is::<Held>() {
            error_type = type_name::<Held>();
        }
        let mut text = String::new();
        _ = write!(text, "{cause}");
        // Many errors print their cause as well as returning it.
        if !message.ends_with(&text) {
            if !message.is_empty() {
                message.push_str(": ");
            }
            message.push_str(&text);
        }
    }
    Failure {
        message,
        error_type: error_type.into(),
        ..Failure::default()
    }
}

/// Without its parameters. It is empty for a trait object.
fn type_name<E: ?Sized>() -> &'static str {
    let name = std::any::type_name::<E>().trim_start_matches('&');
    if name.starts_with("dyn ") {
        ""
    } else {
        name.split('<').next().unwrap_or(name)
    }
}

/// Whether `E` is a [`GuardError`]. It goes by the name, because only a `'static` type has an id.
pub(crate) fn is_guard_error<E>() -> bool {
    type_name::<E>() == type_name::<GuardError<()>>()
}

/// Whether [`failure`] made this of a call that was held.
pub(crate) fn is_held(failure: &Failure) -> bool {
    failure.error_type == type_name::<Held>()
}

/// Whether [`failure`] made this of a call that a guard has held, or has reported and counted.
pub(crate) fn is_from_a_guard(failure: &Failure) -> bool {
    is_held(failure) || failure.error_type == type_name::<GuardError<()>>()
}

/// Whether the gateway has yet to hear of it. A guard reports its call's failure, but knows of no fallback.
pub(crate) fn is_news(failure: &Failure) -> bool {
    !is_from_a_guard(failure) || (failure.fallback.is_some() && !is_held(failure))
}

/// Shortens the free text of a failure that would otherwise be too large to send.
pub(crate) fn fit(failure: &mut Failure) {
    if failure.encoded_len() <= RECORD_BYTES_MAX / 2 {
        return;
    }
    for text in [&mut failure.message, &mut failure.detail, &mut failure.log] {
        keep_ends(text, 16 << 10);
    }
    for text in [&mut failure.title, &mut failure.user_message] {
        keep_ends(text, 4 << 10);
    }
    failure.attributes = std::mem::take(&mut failure.attributes).into_iter().take(32).collect();
    for value in failure.attributes.values_mut() {
        keep_ends(value, 1 << 10);
    }
}

/// The root cause and the last lines of a log are at the end, so the middle goes.
fn keep_ends(text: &mut String, bytes: usize) {
    if text.len() > bytes {
        let from = (0..=bytes / 2).rev().find(|&at| text.is_char_boundary(at)).unwrap_or(0);
        let to = (text.len() - bytes / 2..text.len())
            .find(|&at| text.is_char_boundary(at))
            .unwrap_or(text.len());
        text.replace_range(from..to, " … ");
    }
}
