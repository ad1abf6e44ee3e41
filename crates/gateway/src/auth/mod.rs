//! Turns a token into a caller. What a caller may do is decided by the core's `access`.

mod error;
pub(crate) mod jwt;
mod provider;
mod static_tokens;
pub(crate) mod tls;

use std::{sync::Arc, time::Duration};

use faultgate_core::feed::access::{Grant, Right};
use tokio::sync::watch;

pub(crate) use self::error::{MissingRight, TokenError};
use self::{
    jwt::JwtKeyError,
    static_tokens::{StaticTokens, TokensFileError},
};
use crate::config::{Auth, is_set};

/// Everything that tokens are checked against.
#[derive(Default)]
pub(crate) struct Keys {
    /// If not, there are no tokens, and everyone may do everything.
    is_token_required: bool,
    static_tokens: StaticTokens,
    jwt: Option<jwt::Verifier>,
}

/// Why the settings under `[auth]` cannot be used.
#[derive(Debug, thiserror::Error)]
pub(crate) enum KeysError {
    #[error(transparent)]
    TokensFile(#[from] TokensFileError),
    #[error(transparent)]
    JwtKey(#[from] JwtKeyError),
}

/// Who is calling.
#[derive(Clone)]
pub(crate) struct Caller {
    pub grant: Arc<Grant>,
    /// The token, if one is required.
    pub token: Option<Arc<str>>,
    expires_in: Option<Duration>,
}

impl Keys {
    pub(crate) fn load(auth: &Auth) -> Result<Self, KeysError> {
        let mut keys = Self {
            is_token_required: auth.has_tokens(),
            ..Self::default()
        };
        if is_set(&auth.tokens_file) {
            keys.static_tokens = StaticTokens::load(&auth.tokens_file)?;
        }
        if is_set(&auth.jwt_key_file) {
            keys.jwt = Some(jwt::Verifier::load(auth)?);
        }
        Ok(keys)
    }

    /// The caller that `token` stands for.
    pub(crate) fn admit(&self, token: Option<&str>) -> Result<Caller, TokenError> {
        if !self.is_token_required {
            return Ok(Caller {
                grant: Grant::everything().into(),
                token: None,
                expires_in: None,
            });
        }
        let token = token.ok_or(TokenError::Missing)?;
        let (grant, expires_in) = match (self.static_tokens.grant_of(token), &self.jwt) {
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
