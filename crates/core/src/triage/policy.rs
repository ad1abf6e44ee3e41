//! The settings and the compiled rules of triage, as one thing to hand to an engine.

use super::{Triage, TriageSettings};
use crate::model::{
    settings::{Limits, Rules},
    units::Size,
};

/// All that an engine decides by. Replacing it is how a config is reloaded.
#[derive(Debug)]
pub struct Policy {
    /// The `[rules]` table.
    pub rules: Rules,
    /// The `[limits]` table.
    pub limits: Limits,
    /// The catalog, the classifier and redaction.
    pub triage: Triage,
}

impl Policy {
    /// Checks the settings. The error names the key and the cause.
    pub fn new(rules: Rules, limits: Limits, triage: &TriageSettings) -> Result<Self, String> {
        if limits.state_bytes < Size(256 << 10) {
            return Err(format!(
                "limits.state_bytes is {}; give it at least 256KiB",
                limits.state_bytes
            ));
        }
        Ok(Self {
            rules,
            limits,
            triage: Triage::new(triage)?,
        })
    }
}
