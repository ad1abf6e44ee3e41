//! Settings that must not be shown.

use std::{fmt, path::Path};

use serde::{Deserialize, Deserializer, Serialize, de};

use super::files::{FileError, is_set, read_file};

/// A value that stays out of logs and errors.
#[derive(Clone, Default, PartialEq, Serialize)]
pub(crate) struct Secret(pub String);

impl Secret {
    /// The content of `file` if that is set, else this value if it is. `key` is the setting that names the file.
    pub(crate) fn or_file(&self, file: &Path, key: &str) -> Result<Option<String>, FileError> {
        if !is_set(file) {
            return Ok(Some(self.0.clone()).filter(|given| !given.is_empty()));
        }
        let bytes = read_file(file, key)?;
        let text = faultgate_core::ingest::text(&bytes).ok_or_else(|| FileError::SecretNotText { key: key.into() })?;
        Ok(Some(text.trim().into()))
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<secret>")
    }
}

impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // Serde's own error would quote the value.
        String::deserialize(deserializer)
            .map(Self)
            .map_err(|_| de::Error::custom("this value must be a string; put it in quotes"))
    }
}
