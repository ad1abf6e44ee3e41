//! Why settings cannot be used.

use crate::model::units::Size;

/// Settings that are well formed, but cannot work. The message names the key and the cause.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum SettingsError {
    #[error("limits.state_bytes is {given}; give it at least {least}")]
    StateTooSmall { given: Size, least: Size },
    #[error("rules.circuit_percent is {0}; give 1 to 100, or turn circuits off with rules.circuit_after = 0")]
    CircuitPercent(u8),
    #[error("{table}, entry {number}: {cause}")]
    Entry {
        table: &'static str,
        number: usize,
        cause: EntryError,
    },
    #[error("redaction.rules: {name:?} is not 1 to {bytes_max} letters, digits, _ or -")]
    RedactionRuleName { name: String, bytes_max: usize },
    #[error("the built-in catalog: {0}")]
    BuiltInCatalog(Box<toml::de::Error>),
}

/// What is wrong with one entry of a table such as `[[codes]]`.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum EntryError {
    #[error("`code` is empty")]
    EmptyCode,
    #[error("the code \"*\" takes only `service` and `links`")]
    WildcardWithFields,
    #[error("`contains`: {0}")]
    Contains(regex::Error),
    #[error("give one of `contains`, `pattern`, `error_type` and `http_status`")]
    NothingToMatch,
    #[error("the code {0} is unknown: add it to [[codes]], or give a `category` here")]
    UnknownCode(String),
    #[error("`name` must start with a letter or a digit")]
    DependencyUnnamed,
    #[error("`name` is short, and has no scheme, credentials or path; write {tidy:?}")]
    DependencyNameUntidy { tidy: String },
    #[error("`hosts` is empty; give it a pattern such as \"*.db.internal\" or a range such as \"10.0.3.0/24\"")]
    NoHosts,
    #[error("`hosts` has a URL; give only its host and port, such as \"db.internal:5432\"")]
    HostIsUrl,
    #[error("`hosts`: the port of {0:?} is not a number from 1 to 65535")]
    HostPort(String),
    #[error("`hosts`: {0:?} is not a range such as \"10.0.3.0/24\" or \"fd00::/8\"")]
    HostRange(String),
    #[error("`hosts`: {0:?} is not a host; write letters, digits, `.`, `-` and `_`, and `*` for any run of them")]
    HostPattern(String),
    #[error("give it either a `stage` or a `code`")]
    StageOrCode,
    #[error("its `name`, and its `stage` or `code`, each need a letter or a digit")]
    BlankIdPart,
    #[error("its id, {id}, is over {bytes_max} bytes; shorten `name`")]
    IdTooLong { id: String, bytes_max: usize },
    #[error("`text` must be one line of 1 to {chars_max} characters")]
    TextNotOneLine { chars_max: usize },
}

/// Compiles each entry of `table`, given its number from 1. The error names the first entry that is wrong.
pub(super) fn compile_entries<Settings, Compiled>(
    table: &'static str,
    entries: &[Settings],
    mut compile: impl FnMut(&Settings, usize) -> Result<Compiled, EntryError>,
) -> Result<Vec<Compiled>, SettingsError> {
    let numbered = entries.iter().zip(1..);
    numbered
        .map(|(entry, number)| compile(entry, number).map_err(|cause| SettingsError::Entry { table, number, cause }))
        .collect()
}
