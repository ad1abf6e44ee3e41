//! Says what kind of failure a record is, and makes its sample fit to show.
//!
//! Start at [`Triage::judge`]. What the rules know is data: `codes/` describes each code, and
//! `classify/wording/` lists the wording that leads to it.

mod catalog;
mod classify;
mod compiled;
mod complete;
mod dependency;
mod error;
mod evidence;
mod excerpt;
mod fingerprint;
mod hosts;
mod judge;
mod kind;
mod lines;
mod mask;
mod matches;
mod outline;
mod plain;
mod policy;
mod reading;
mod redact;
mod sanitize;
mod settings;
mod stencil;
mod suggestions;
#[cfg(test)]
mod tests;
mod texts;
pub mod tier;
mod verdict;
mod wait;
mod words;

pub use self::{
    catalog::{Entry, UNKNOWN_INBOUND},
    compiled::Triage,
    error::{EntryError, SettingsError},
    evidence::Evidence,
    outline::{Outline, Place},
    policy::Policy,
    settings::{
        ActionSettings, CodeSettings, DependencySettings, InvalidLink, Link, MatchSettings, Pattern, RedactionRule,
        RedactionSettings, SecretSettings, SuggestionSettings, TriageSettings,
    },
    verdict::Verdict,
};
pub(crate) use self::{
    classify::rank,
    fingerprint::has_notation,
    lines::{Role, roles},
    reading::{Reading, Readings},
};
