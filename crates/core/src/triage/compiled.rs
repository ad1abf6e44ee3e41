//! The built-in rules and the user's, compiled. `judge`, `complete` and `sanitize` apply them.

use std::borrow::Cow;

use super::{
    catalog::{Catalog, Entry},
    error::SettingsError,
    evidence::Evidence,
    hosts::Aliases,
    matches::Matches,
    redact::Redactor,
    settings::TriageSettings,
    suggestions::Suggestions,
    texts::Texts,
};
use crate::model::text;

/// The rules of triage, ready to use.
#[derive(Debug)]
pub struct Triage {
    pub(super) catalog: Catalog,
    pub(super) matches: Matches,
    pub(super) aliases: Aliases,
    pub(super) redactor: Redactor,
    pub(crate) suggestions: Suggestions,
}

impl Triage {
    /// Checks and compiles `settings`. The error names the key and the cause.
    pub fn new(settings: &TriageSettings) -> Result<Self, SettingsError> {
        let catalog = Catalog::new(&settings.codes)?;
        let matches = Matches::new(&settings.matches, &catalog)?;
        let suggestions = Suggestions::new(&settings.suggestions)?;
        Ok(Self {
            catalog,
            matches,
            aliases: Aliases::new(&settings.dependencies)?,
            redactor: Redactor::new(&settings.redaction)?,
            suggestions,
        })
    }

    /// What the catalog and the config say of `code` in `service`.
    pub fn entry(&self, service: &str, code: &str) -> Option<&Entry> {
        self.catalog.get(service, &text::code(code))
    }

    pub(super) fn texts<'a>(&self, evidence: &Evidence<'a>, code: &'a str) -> Texts<'a> {
        Texts {
            code,
            error_type: self.redactor.clean(evidence.error_type),
            message: self.redactor.clean(evidence.message),
            detail: self.redactor.clean(evidence.detail),
            log: self.redactor.clean(evidence.log),
            http_status: evidence.http_status,
        }
    }

    /// Masks before it tidies, because a key in upper case or cut short is no longer recognisable.
    pub(crate) fn safe_name<'a>(&self, name: &'a str, tidy: fn(&str) -> Cow<'_, str>) -> Cow<'a, str> {
        match self.redactor.masked(name) {
            Some(masked) => tidy(&masked).into_owned().into(),
            None => tidy(name),
        }
    }
}
