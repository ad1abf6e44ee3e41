//! Lets `jsonwebtoken` use ring, which TLS needs anyway.
//!
//! This is our own code because the library's backends add either a second TLS provider or over thirty crates.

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
    signer_factory: |&algorithm, key| {
        if algorithm != Algorithm::HS256 {
            return Err(ErrorKind::InvalidAlgorithm.into());
        }
        let bytes = key.as_bytes().into();
        Ok(Box::new(Key { algorithm, bytes }))
    },
    verifier_factory: |&algorithm, key| {
        let bytes = key.try_get_as_bytes()?.into();
        Ok(Box::new(Key { algorithm, bytes }))
    },
    // Only JWKs need these, and none is ever read.
    key_utils: KeyUtils::new_unimplemented(),
};

pub(super) fn install() {
    // It fails only if it is installed already.
    let _ = PROVIDER.install_default();
}

struct Key {
    algorithm: Algorithm,
    bytes: Vec<u8>,
}

impl Key {
    fn for_hmac(&self) -> hmac::Key {
        hmac::Key::new(hmac::HMAC_SHA256, &self.bytes)
    }
}

impl Signer<Vec<u8>> for Key {
    fn try_sign(&self, message: &[u8]) -> Result<Vec<u8>, Error> {
        let signature = hmac::sign(&self.for_hmac(), message);
        Ok(signature.as_ref().into())
    }
}

impl Verifier<Vec<u8>> for Key {
    fn verify(&self, message: &[u8], signature: &Vec<u8>) -> Result<(), Error> {
        let public = |scheme: &'static dyn VerificationAlgorithm| {
            UnparsedPublicKey::new(scheme, &self.bytes).verify(message, signature)
        };
        let checked = match self.algorithm {
            Algorithm::HS256 => hmac::verify(&self.for_hmac(), message, signature),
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
        self.algorithm
    }
}

impl JwtVerifier for Key {
    fn algorithm(&self) -> Algorithm {
        self.algorithm
    }
}
