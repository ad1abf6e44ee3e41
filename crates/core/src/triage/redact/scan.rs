//! Finds where words end.

pub(super) fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-'
}

/// The end of the run of `allowed` bytes from `start`.
pub(super) fn run_end(text: &str, start: usize, allowed: impl Fn(u8) -> bool) -> usize {
    let rest = text.as_bytes().get(start..).unwrap_or_default();
    start + rest.iter().position(|&b| !allowed(b)).unwrap_or(rest.len())
}
