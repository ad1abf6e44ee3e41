//! Tokens that the user's backend signs.

use std::time::Duration;

use faultgate_core::feed::access::Grant;
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation, errors::ErrorKind};
use serde::Deserialize;
use serde_json::json;

use super::{error::TokenError, provider};
use crate::{
    clock::Clock,
    config::{Auth, FileError, JwtAlgorithm, is_set, read_file},
};

/// RFC 7518 asks for a key as long as the hash.
const SECRET_BYTES_MIN: usize = 32;
/// How far the clock of the backend that sets a token's `nbf` may run ahead.
const CLOCK_LEEWAY_SECONDS: u64 = 30;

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

/// Why `auth.jwt_key_file` cannot be used.
#[derive(Debug, thiserror::Error)]
pub(crate) enum JwtKeyError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error("auth.jwt_key_file is no public key in PEM for {0:?}; check auth.jwt_algorithm")]
    NoPublicKey(Algorithm),
    #[error("auth.jwt_key_file is a PEM key; set auth.jwt_algorithm to ES256, RS256 or EdDSA")]
    PemAsSecret,
    #[error("the secret in auth.jwt_key_file needs 32 bytes or more; `openssl rand -hex 32` makes one")]
    ShortSecret,
}

/// Why no token can be signed.
#[derive(Debug, thiserror::Error)]
pub(crate) enum MintError {
    #[error("signing needs an HS256 secret; give --jwt-key-file or the gateway's --config, or use --static")]
    NoSecret,
    #[error(transparent)]
    Key(#[from] JwtKeyError),
    #[error("cannot sign: {0}")]
    Signing(#[from] jsonwebtoken::errors::Error),
}

impl Verifier {
    pub(super) fn load(auth: &Auth) -> Result<Self, JwtKeyError> {
        provider::install();
        let pem = || read_file(&auth.jwt_key_file, "auth.jwt_key_file");
        let (algorithm, key) = match auth.jwt_algorithm {
            JwtAlgorithm::HS256 => (Algorithm::HS256, DecodingKey::from_secret(&secret(auth)?)),
            JwtAlgorithm::ES256 => (Algorithm::ES256, DecodingKey::from_ec_pem(&pem()?)),
            JwtAlgorithm::RS256 => (Algorithm::RS256, DecodingKey::from_rsa_pem(&pem()?)),
            JwtAlgorithm::EdDSA => (Algorithm::EdDSA, DecodingKey::from_ed_pem(&pem()?)),
        };
        let key = key.map_err(|_| JwtKeyError::NoPublicKey(algorithm))?;
        let mut validation = Validation::new(algorithm);
        validation.validate_nbf = true;
        validation.leeway = CLOCK_LEEWAY_SECONDS;
        // `verify` checks the expiry, with no leeway.
        validation.validate_exp = false;
        if !auth.jwt_audience.is_empty() {
            validation.set_audience(&[&auth.jwt_audience]);
            validation.set_required_spec_claims(&["exp", "aud"]);
        }
        Ok(Self { key, validation })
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
pub(crate) fn mint(auth: &Auth, grant: &Grant, lifetime: Duration) -> Result<String, MintError> {
    if !is_set(&auth.jwt_key_file) || auth.jwt_algorithm != JwtAlgorithm::HS256 {
        return Err(MintError::NoSecret);
    }
    provider::install();
    let expires_at = Clock::system().now().div_ceil(1000) + lifetime.as_secs();
    let mut claims = json!({ "exp": expires_at, "faultgate": grant });
    if !auth.jwt_audience.is_empty() {
        claims["aud"] = auth.jwt_audience.clone().into();
    }
    let key = EncodingKey::from_secret(&secret(auth)?)?;
    Ok(jsonwebtoken::encode(&Header::default(), &claims, &key)?)
}

fn secret(auth: &Auth) -> Result<Vec<u8>, JwtKeyError> {
    const PEM_START: &[u8] = b"-----BEGIN";
    let content = read_file(&auth.jwt_key_file, "auth.jwt_key_file")?;
    let secret = content.trim_ascii();
    // Anyone who has the public key could sign with it as a secret.
    if secret.windows(PEM_START.len()).any(|window| window == PEM_START) {
        return Err(JwtKeyError::PemAsSecret);
    }
    if secret.len() < SECRET_BYTES_MIN {
        return Err(JwtKeyError::ShortSecret);
    }
    Ok(secret.into())
}
