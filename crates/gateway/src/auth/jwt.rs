//! Tokens that the user's backend signs.

use std::time::Duration;

use faultgate_core::feed::access::Grant;
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation, errors::ErrorKind};
use serde::Deserialize;
use serde_json::json;

use super::{error::TokenError, provider};
use crate::{
    clock::Clock,
    config::{Auth, JwtAlgorithm, read_file},
};

/// RFC 7518 asks for a key as long as the hash.
const SECRET_BYTES_MIN: usize = 32;

pub(super) struct Verifier {
    key: DecodingKey,
    validation: Validation,
}

#[derive(Deserialize)]
struct Claims {
    exp: f64,
    /// A claim of our own, so that the backend's other tokens give no rights here.
    faultgate: Option<serde_json::Value>,
}

impl Verifier {
    pub(super) fn load(auth: &Auth) -> Result<Option<Self>, String> {
        if auth.jwt_key_file.as_os_str().is_empty() {
            return Ok(None);
        }
        provider::install();
        let pem = || read_file(&auth.jwt_key_file, "auth.jwt_key_file");
        let (algorithm, key) = match auth.jwt_algorithm {
            JwtAlgorithm::HS256 => (Algorithm::HS256, DecodingKey::from_secret(&secret(auth)?)),
            JwtAlgorithm::ES256 => (Algorithm::ES256, DecodingKey::from_ec_pem(&pem()?)),
            JwtAlgorithm::RS256 => (Algorithm::RS256, DecodingKey::from_rsa_pem(&pem()?)),
            JwtAlgorithm::EdDSA => (Algorithm::EdDSA, DecodingKey::from_ed_pem(&pem()?)),
        };
        let key = key.map_err(|_| {
            format!("auth.jwt_key_file is no public key in PEM for {algorithm:?}; check auth.jwt_algorithm")
        })?;
        let mut validation = Validation::new(algorithm);
        // The leeway is for `nbf` and a backend whose clock runs ahead. Expiry is checked exactly, below.
        (validation.validate_nbf, validation.validate_exp, validation.leeway) = (true, false, 30);
        if !auth.jwt_audience.is_empty() {
            validation.set_audience(&[&auth.jwt_audience]);
            validation.set_required_spec_claims(&["exp", "aud"]);
        }
        Ok(Some(Self { key, validation }))
    }

    /// The token's grant, and how long it lasts.
    pub(super) fn verify(&self, token: &str) -> Result<(Grant, Duration), TokenError> {
        let decoded = jsonwebtoken::decode::<Claims>(token, &self.key, &self.validation);
        let decoded = decoded.map_err(|error| match error.kind() {
            ErrorKind::InvalidSignature | ErrorKind::InvalidAlgorithm => TokenError::WrongSignature,
            ErrorKind::InvalidAudience => TokenError::WrongAudience,
            ErrorKind::ImmatureSignature => TokenError::NotYetValid,
            _ => TokenError::Malformed,
        })?;
        let seconds_left = decoded.claims.exp - Clock::system().now() as f64 / 1000.0;
        let time_left = Duration::try_from_secs_f64(seconds_left).map_err(|_| TokenError::Expired)?;
        let claim = decoded.claims.faultgate.ok_or(TokenError::NoGrant)?;
        let grant = serde_json::from_value(claim).map_err(|error| TokenError::InvalidGrant {
            cause: error.to_string(),
        })?;
        Ok((grant, time_left))
    }
}

/// Signs a token, which takes a shared secret.
pub(crate) fn mint(auth: &Auth, grant: &Grant, lifetime: Duration) -> Result<String, String> {
    if auth.jwt_key_file.as_os_str().is_empty() || auth.jwt_algorithm != JwtAlgorithm::HS256 {
        return Err(
            "signing needs an HS256 secret; give --jwt-key-file or the gateway's --config, or use --static".into(),
        );
    }
    provider::install();
    let mut claims = json!({ "exp": Clock::system().now().div_ceil(1000) + lifetime.as_secs(), "faultgate": grant });
    if !auth.jwt_audience.is_empty() {
        claims["aud"] = auth.jwt_audience.clone().into();
    }
    let key = EncodingKey::from_secret(&secret(auth)?);
    key.and_then(|key| jsonwebtoken::encode(&Header::default(), &claims, &key))
        .map_err(|error| format!("cannot sign: {error}"))
}

fn secret(auth: &Auth) -> Result<Vec<u8>, String> {
    let content = read_file(&auth.jwt_key_file, "auth.jwt_key_file")?;
    match content.trim_ascii() {
        // Anyone who has the public key could sign with it as a secret.
        pem if pem.windows(10).any(|window| window == b"-----BEGIN") => {
            Err("auth.jwt_key_file is a PEM key; set auth.jwt_algorithm to ES256, RS256 or EdDSA".into())
        }
        short if short.len() < SECRET_BYTES_MIN => {
            Err("the secret in auth.jwt_key_file needs 32 bytes or more; `openssl rand -hex 32` makes one".into())
        }
        secret => Ok(secret.into()),
    }
}
