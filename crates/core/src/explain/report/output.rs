//! Keeps the telling parts of a stream of any length.

use super::error_line;

/// The end of the output is kept up to twice this size, and never less.
const TAIL_BYTES: usize = 64 << 10;
/// What is kept on each side of an error further back.
const AROUND_BYTES: usize = 8 << 10;

/// A command's output in bounded memory: its end, and the surroundings of an error before that.
#[derive(Debug, Default)]
pub struct Output {
    earlier: String,
    /// `earlier` has a compiler's or a test's verdict, which no later error replaces.
    settled: bool,
    tail: Vec<u8>,
    cut: bool,
}

impl Output {
    /// Adds the next bytes.
    pub fn push(&mut self, bytes: &[u8]) {
        for piece in bytes.chunks(TAIL_BYTES) {
            self.tail.extend_from_slice(piece);
            if self.tail.len() > 2 * TAIL_BYTES {
                self.drop_oldest();
            }
        }
    }

    /// What was kept, with `…` for what was not.
    pub fn text(&self) -> String {
        if self.cut {
            let tail = String::from_utf8_lossy(&self.tail);
            return format!("{}\n…\n{}", self.earlier, whole_lines(&tail));
        }
        crate::ingest::text(&self.tail).unwrap_or_else(|| String::from_utf8_lossy(&self.tail).into())
    }

    fn drop_oldest(&mut self) {
        let excess = self.tail.len() - TAIL_BYTES;
        if !self.settled {
            // It reads on into what stays, for the lines after an error and for one that straddles the cut.
            let text = String::from_utf8_lossy(&self.tail[..excess + 2 * AROUND_BYTES]);
            if let Some((at, settled)) = error_line::skim(&text).filter(|&(at, _)| at < text.len() - AROUND_BYTES) {
                let start = at.saturating_sub(AROUND_BYTES);
                let around = String::from_utf8_lossy(&text.as_bytes()[start..at + AROUND_BYTES]);
                let around = around.rsplit_once('\n').map_or(&*around, |(lines, _)| lines);
                self.earlier = if start > 0 || self.cut {
                    whole_lines(around)
                } else {
                    around
                }
                .into();
                self.settled = settled;
            }
        }
        self.tail.drain(..excess);
        self.cut = true;
    }
}

impl std::io::Write for Output {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.push(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// Leaves out the first line, whose start is lost: half a secret is no longer recognisable.
fn whole_lines(text: &str) -> &str {
    text.trim_end()
        .split_once(['\n', '\r'])
        .or_else(|| text.split_once(' '))
        .map_or("", |(_, rest)| rest)
}
