//! Settings that are given either directly or in a file.

use std::path::PathBuf;

use super::error::SettingError;
use crate::config::{Secret, is_set};

/// A secret setting and its twin that names a file. The file is read for each request, so it may rotate.
#[derive(Clone)]
pub(super) struct Source {
    key: &'static str,
    given: Secret,
    file: PathBuf,
}

impl Source {
    pub(super) fn new(key: &'static str, given: &Secret, file: impl Into<PathBuf>) -> Self {
        Self {
            key,
            given: given.clone(),
            file: file.into(),
        }
    }

    /// Empty if neither is set.
    pub(super) fn read(&self) -> Result<String, SettingError> {
        let Self { key, given, file } = self;
        if is_set(file) && !given.0.is_empty() {
            return Err(SettingError::SetTwice { key });
        }
        match given.or_file(file, &format!("{key}_file"))? {
            Some(text) if text.is_empty() => Err(SettingError::EmptyFile {
                path: file.clone(),
                key,
            }),
            text => Ok(text.unwrap_or_default().trim().into()),
        }
    }
}
