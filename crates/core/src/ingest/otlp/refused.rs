//! The reasons for which a whole export is refused.

use std::fmt::Display;

use crate::model::text;

/// A parser's message may quote a value of any length.
const CAUSE_BYTES_MAX: usize = 200;

/// Why an export is refused. Nothing in it counts.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refused {
    /// It cannot be decoded.
    #[error("the body is not this export in {format}; check its Content-Type: {cause}")]
    Malformed {
        /// The format that it was said to be in.
        format: &'static str,
        /// What the parser said.
        cause: String,
    },
    /// Decoding it would take too much memory.
    #[error("the export has too many records and attributes; send smaller batches")]
    TooManyRecords,
    /// Its failures are over a limit.
    #[error("the export has over 10,000 or 32 MiB of failures; send smaller batches")]
    TooManyFailures,
}

impl Refused {
    pub(super) fn malformed(format: &'static str, cause: impl Display) -> Self {
        let cause = text::prefix(&cause.to_string(), CAUSE_BYTES_MAX).into();
        Self::Malformed { format, cause }
    }
}
