//! The settings that say who may reach the API.

use std::{num::NonZeroUsize, path::PathBuf};

use faultgate_core::model::units::{Size, Span};
use serde::{Deserialize, Serialize};

use super::files::is_set;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Auth {
    pub open: bool,
    pub tokens_file: PathBuf,
    pub jwt_key_file: PathBuf,
    pub jwt_algorithm: JwtAlgorithm,
    pub jwt_audience: String,
}

/// The one algorithm that is accepted. A token's own header has no say.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
pub(crate) enum JwtAlgorithm {
    #[default]
    HS256,
    ES256,
    RS256,
    EdDSA,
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
    pub sdk_body_bytes: Size,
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
            sdk_body_bytes: Size(16 << 20),
            sdk_buffer_bytes: Size(8 << 20),
            sample_chat: false,
        }
    }
}
