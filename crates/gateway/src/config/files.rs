//! Reads the files that settings and flags name.

use std::{
    io,
    path::{Path, PathBuf},
};

use faultgate_core::ingest;
use serde::de::DeserializeOwned;

use super::spelling::suggest;

/// Why a file cannot be used. No message quotes its content, which may hold a password.
#[derive(Debug, thiserror::Error)]
pub(crate) enum FileError {
    #[error("cannot read {path}: {cause}; check {key}")]
    Unreadable {
        path: PathBuf,
        key: String,
        cause: io::Error,
    },
    #[error("{path} is not text; save it as UTF-8")]
    NotText { path: PathBuf },
    #[error("{key} is not text")]
    SecretNotText { key: String },
    #[error("{path}, line {line}: {message}")]
    Toml {
        path: PathBuf,
        line: usize,
        message: String,
    },
}

/// Whether a setting names a file. One that does not is an empty path.
pub(crate) fn is_set(path: &Path) -> bool {
    !path.as_os_str().is_empty()
}

/// `key` is the setting or flag that names the file.
pub(crate) fn read_file(path: &Path, key: &str) -> Result<Vec<u8>, FileError> {
    std::fs::read(path).map_err(|cause| FileError::Unreadable {
        path: path.into(),
        key: key.into(),
        cause,
    })
}

pub(crate) fn read_toml<T: DeserializeOwned>(path: &Path, key: &str) -> Result<T, FileError> {
    let bytes = read_file(path, key)?;
    let text = ingest::text(&bytes).ok_or_else(|| FileError::NotText { path: path.into() })?;
    toml::from_str(&text).map_err(|error| {
        let offset = error.span().map_or(0, |span| span.start);
        let before = text.get(..offset).unwrap_or("");
        FileError::Toml {
            path: path.into(),
            line: before.matches('\n').count() + 1,
            message: suggest(error.message()),
        }
    })
}
