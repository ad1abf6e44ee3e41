//! Lets `jsonwebtoken` use ring, which TLS needs anyway. Its own backends would add some forty
//! crates to the build, or a second TLS provider.

use jsonwebtoken::{
    Algorithm,
    crypto::{CryptoProvider, JwtSigner, JwtVerifier, KeyUtils},
    errors::ErrorKind,
    signature::{Error, Signer, Verifier},
};
use ring::{
    hmac,
    signature::{
        ECDSA_P256_SHA256_FIXED, ED25519, RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey, VerificationAlgorithm,
    },
};

static PROVIDER: CryptoProvider = CryptoProvider {
    signer_factory: |algorithm, key| match algorithm {
        Algorithm::HS256 => Ok(Box::new(Key(Algorithm::HS256, key.as_bytes().into()))),
        _ => Err(ErrorKind::InvalidAlgorithm.into()),
    },
    verifier_factory: |algorithm, key| Ok(Box::new(Key(*algorithm, key.try_get_as_bytes()?.into()))),
    // Only JWKs need these, and none is ever read.
    key_utils: KeyUtils::new_unimplemented(),
};

pub(super) fn install() {
    let _ = PROVIDER.install_default();
}

struct Key(Algorithm, Vec<u8>);

impl Signer<Vec<u8>> for Key {
    fn try_sign(&self, message: &[u8]) -> Result<Vec<u8>, Error> {
        Ok(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &self.1), message)
            .as_ref()
            .into())
    }
}

impl Verifier<Vec<u8>> for Key {
    fn verify(&self, message: &[u8], signature: &Vec<u8>) -> Result<(), Error> {
        let public = |scheme: &'static dyn VerificationAlgorithm| {
            UnparsedPublicKey::new(scheme, &self.1).verify(message, signature)
        };
        let checked = match self.0 {
            Algorithm::HS256 => hmac::verify(&hmac::Key::new(hmac::HMAC_SHA256, &self.1), message, signature),
            Algorithm::ES256 => public(&ECDSA_P256_SHA256_FIXED),
            Algorithm::RS256 => public(&RSA_PKCS1_2048_8192_SHA256),
            Algorithm::EdDSA => public(&ED25519),
            _ => Err(ring::error::Unspecified),
        };
        checked.map_err(|_| Error::new())
    }
}

impl JwtSigner for Key {
    fn algorithm(&self) -> Algorithm {
        self.0
    }
}

impl JwtVerifier for Key {
    fn algorithm(&self) -> Algorithm {
        self.0
    }
}
