//! Turns a token into a caller. What a caller may do is decided by the core's `access`.

mod error;
pub(crate) mod jwt;
mod provider;
pub(crate) mod tls;

use std::{collections::HashMap, path::Path, sync::Arc, time::Duration};

use faultgate_core::feed::access::{Grant, Right};
use ring::digest::{SHA256, digest};
use serde::Deserialize;
use tokio::sync::watch;

pub(crate) use self::error::{MissingRight, TokenError};
use crate::config::{Auth, Secret, read_toml};

const TOKEN_BYTES_MIN: usize = 16;

/// Everything that tokens are checked against.
#[derive(Default)]
pub(crate) struct Keys {
    /// Without it there are no tokens, and everyone may do everything.
    required: bool,
    /// By the token's hash, so that the time of a lookup says nothing about a token.
    listed: HashMap<Vec<u8>, Arc<Grant>>,
    jwt: Option<jwt::Verifier>,
}

/// Who is calling.
#[derive(Clone)]
pub(crate) struct Caller {
    pub grant: Arc<Grant>,
    /// The token, if one is required.
    pub token: Option<Arc<str>>,
    expires_in: Option<Duration>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TokensFile {
    #[serde(default)]
    tokens: Vec<Listed>,
}

#[derive(Deserialize)]
struct Listed {
    token: Secret,
    /// A `Grant`. Flattening that would lose its check for unknown keys.
    #[serde(flatten)]
    grant: toml::Table,
}

impl Keys {
    pub(crate) fn load(auth: &Auth) -> Result<Self, String> {
        let listed = if auth.tokens_file.as_os_str().is_empty() {
            HashMap::new()
        } else {
            read_listed(&auth.tokens_file)?
        };
        Ok(Self {
            required: auth.has_tokens(),
            listed,
            jwt: jwt::Verifier::load(auth)?,
        })
    }

    pub(crate) fn admit(&self, token: Option<&str>) -> Result<Caller, TokenError> {
        if !self.required {
            return Ok(Caller {
                grant: Grant::everything().into(),
                token: None,
                expires_in: None,
            });
        }
        let token = token.ok_or(TokenError::Missing)?;
        let (grant, expires_in) = match (self.listed.get(&hash(token)), &self.jwt) {
            (Some(grant), _) => (Arc::clone(grant), None),
            (None, Some(jwt)) if token.contains('.') => {
                let (grant, expires_in) = jwt.verify(token)?;
                (grant.into(), Some(expires_in))
            }
            (None, _) => return Err(TokenError::Unknown),
        };
        Ok(Caller {
            grant,
            token: Some(token.into()),
            expires_in,
        })
    }
}

impl Caller {
    /// The caller's grant, if it has `right`.
    pub(crate) fn needs(&self, right: Right) -> Result<&Grant, MissingRight> {
        if !self.grant.can.contains(&right) {
            return Err(MissingRight(right));
        }
        Ok(&self.grant)
    }

    /// Returns once the token has expired, or no longer gives the same grant.
    pub(crate) async fn until_token_ends(self, mut keys: watch::Receiver<Arc<Keys>>) -> TokenError {
        let is_withdrawn = |keys: &Arc<Keys>| match keys.admit(self.token.as_deref()) {
            Ok(now) => now.grant != self.grant,
            Err(_) => true,
        };
        let withdrawn = async {
            let keys_are_final = keys.wait_for(is_withdrawn).await.is_err();
            if keys_are_final {
                std::future::pending::<()>().await;
            }
        };
        let lifetime = self.expires_in.unwrap_or(Duration::MAX);
        match tokio::time::timeout(lifetime, withdrawn).await {
            Ok(()) => TokenError::Withdrawn,
            Err(_) => TokenError::Expired,
        }
    }
}

fn read_listed(path: &Path) -> Result<HashMap<Vec<u8>, Arc<Grant>>, String> {
    let mut listed = HashMap::new();
    for (at, Listed { token, grant }) in read_toml::<TokensFile>(path, "auth.tokens_file")?
        .tokens
        .into_iter()
        .enumerate()
    {
        let mistake = |cause: &str| format!("{}, token {}: {cause}", path.display(), at + 1);
        if token.0.len() < TOKEN_BYTES_MIN || !token.0.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(mistake(
                "it needs at least 16 characters and no spaces; `faultgate token --static` makes one",
            ));
        }
        let grant: Grant = grant
            .try_into()
            .map_err(|error: toml::de::Error| mistake(error.message().trim()))?;
        if listed.insert(hash(&token.0), Arc::new(grant)).is_some() {
            return Err(mistake("it is listed twice; remove one"));
        }
    }
    Ok(listed)
}

fn hash(token: &str) -> Vec<u8> {
    digest(&SHA256, token.as_bytes()).as_ref().into()
}
