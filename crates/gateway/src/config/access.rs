//! The settings that say who may reach the API.

use std::{
    fmt,
    num::NonZeroUsize,
    path::{Path, PathBuf},
};

use faultgate_core::model::units::{Size, Span};
use serde::{Deserialize, Deserializer, Serialize, de};

use super::{Config, read_file};
use crate::auth::jwt::JwtAlgorithm;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Auth {
    pub open: bool,
    pub tokens_file: PathBuf,
    pub jwt_key_file: PathBuf,
    pub jwt_algorithm: JwtAlgorithm,
    pub jwt_audience: String,
}

impl Auth {
    pub(crate) fn has_tokens(&self) -> bool {
        is_set(&self.tokens_file) || is_set(&self.jwt_key_file)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Tls {
    pub cert_file: PathBuf,
    pub key_file: PathBuf,
    pub client_ca_file: PathBuf,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Api {
    pub allowed_origins: Vec<String>,
    pub allowed_hosts: Vec<String>,
    pub subscribers_max: usize,
    pub subscribers_per_token_max: usize,
    pub connections_max: NonZeroUsize,
    pub request_timeout: Span,
    pub idle_timeout: Span,
    pub sdk_buffer_bytes: Size,
    pub sample_chat: bool,
}

impl Default for Api {
    fn default() -> Self {
        Self {
            allowed_origins: Vec::new(),
            allowed_hosts: Vec::new(),
            subscribers_max: 10_000,
            subscribers_per_token_max: 100,
            connections_max: NonZeroUsize::MIN.saturating_add(11_999),
            request_timeout: Span(10_000),
            idle_timeout: Span(60_000),
            sdk_buffer_bytes: Size(8 << 20),
            sample_chat: false,
        }
    }
}

impl Config {
    /// Each check on access, as (whether it failed, what to say).
    pub(super) fn access_checks(&self) -> [(bool, String); 5] {
        let Self {
            auth, tls, api, listen, ..
        } = self;
        let guarded = auth.has_tokens() || is_set(&tls.client_ca_file);
        let is_origin = |origin: &String| {
            let host = origin.strip_prefix("https://").or(origin.strip_prefix("http://"));
            host.is_some_and(|host| !host.is_empty() && !host.contains(['/', '*', ' ']))
        };
        [
            (
                !listen.ip().is_loopback() && !guarded && !auth.open,
                format!(
                    "listening on {listen} would show failure text to anyone who reaches it; set auth.tokens_file, \
                     auth.jwt_key_file or tls.client_ca_file, or say that this is meant with auth.open = true"
                ),
            ),
            (
                auth.open && guarded,
                "auth.open contradicts the tokens or client certificates that are set; remove one".into(),
            ),
            (
                is_set(&tls.cert_file) != is_set(&tls.key_file),
                "tls.cert_file and tls.key_file go together; set both".into(),
            ),
            (
                is_set(&tls.client_ca_file) && !is_set(&tls.cert_file),
                "tls.client_ca_file needs TLS; set tls.cert_file".into(),
            ),
            (
                !api.allowed_origins.iter().all(is_origin),
                "api.allowed_origins must list origins such as \"https://app.example.com\", without paths or wildcards"
                    .into(),
            ),
        ]
    }
}

pub(crate) fn is_set(path: &Path) -> bool {
    !path.as_os_str().is_empty()
}

/// A value that stays out of logs and errors.
#[derive(Clone, Default, PartialEq, Serialize)]
pub(crate) struct Secret(pub String);

impl Secret {
    /// The content of `file` if that is set, else this value if it is. `key` is the setting that names the file.
    pub(crate) fn or_file(&self, file: &Path, key: &str) -> Result<Option<String>, String> {
        if !is_set(file) {
            return Ok(Some(self.0.clone()).filter(|given| !given.is_empty()));
        }
        let text = faultgate_core::ingest::text(&read_file(file, key)?).ok_or_else(|| format!("{key} is not text"))?;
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
