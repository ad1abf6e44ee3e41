//! Cuts standard input into the payloads to classify.

use std::io::{self, BufRead, Read};

use faultgate_core::ingest::{self, PAYLOAD_BYTES_MAX};

/// One byte over a payload's limit, so that a payload that is too large is seen to be.
const READ_BYTES_MAX: u64 = PAYLOAD_BYTES_MAX as u64 + 1;

/// All of the input as one payload.
pub(super) fn whole(input: impl BufRead) -> io::Result<Vec<u8>> {
    let mut payload = Vec::new();
    input.take(READ_BYTES_MAX).read_to_end(&mut payload)?;
    Ok(payload)
}

/// Calls `each` with every line that is not blank. The input may be of any length.
pub(super) fn by_line(mut input: impl BufRead, each: &mut impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
    let is_utf16 = matches!(
        input.fill_buf()?,
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [_, 0, ..] | [0, ..]
    );
    if !is_utf16 {
        return lines(input, each);
    }
    // UTF-16 cannot be cut at newline bytes.
    let mut bytes = Vec::new();
    input.read_to_end(&mut bytes)?;
    let text = ingest::text(&bytes).ok_or_else(|| io::Error::other("the input is not text; save it as UTF-8"))?;
    lines(text.as_bytes(), each)
}

fn lines(mut input: impl BufRead, each: &mut impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
    let mut line = Vec::new();
    while input.by_ref().take(READ_BYTES_MAX).read_until(b'\n', &mut line)? > 0 {
        match line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii() {
            b"" => {}
            // No line of its own, but the start of indented JSON.
            b"{" | b"[" => {
                input.by_ref().take(READ_BYTES_MAX).read_to_end(&mut line)?;
                each(&line)?;
            }
            _ => each(&line)?,
        }
        if line.len() > PAYLOAD_BYTES_MAX && !line.ends_with(b"\n") {
            input.skip_until(b'\n')?;
        }
        line.clear();
    }
    Ok(())
}
