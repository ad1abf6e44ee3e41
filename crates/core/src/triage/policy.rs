//! The settings and the compiled rules of triage, as one thing to hand to an engine.

use super::{compiled::Triage, error::SettingsError, settings::TriageSettings};
use crate::model::{
    settings::{Limits, Rules},
    units::Size,
};

const STATE_BYTES_MIN: Size = Size(256 << 10);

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
    pub fn new(rules: Rules, limits: Limits, triage: &TriageSettings) -> Result<Self, SettingsError> {
        if limits.state_bytes < STATE_BYTES_MIN {
            return Err(SettingsError::StateTooSmall {
                given: limits.state_bytes,
                least: STATE_BYTES_MIN,
            });
        }
        if !(1..=100).contains(&rules.circuit_percent) {
            return Err(SettingsError::CircuitPercent(rules.circuit_percent));
        }
        Ok(Self {
            rules,
            limits,
            triage: Triage::new(triage)?,
        })
    }
}
