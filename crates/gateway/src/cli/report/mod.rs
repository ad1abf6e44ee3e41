//! Lays out a report: for a terminal, as Markdown or as JSON.

mod markdown;
mod terminal;
#[cfg(test)]
pub(super) mod tests;
mod words;

use faultgate_proto::v1::Report;

use super::render;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Format {
    Terminal,
    Markdown,
    Json,
}

impl Format {
    /// The whole report, without a final newline.
    pub(super) fn lay_out(self, report: &Report) -> serde_json::Result<String> {
        match self {
            Self::Terminal => Ok(terminal::lay_out(report)),
            Self::Markdown => Ok(markdown::lay_out(report)),
            Self::Json => render::json(report),
        }
    }
}
