//! Signs a message as Standard Webhooks says: HMAC-SHA256 over its id, the time of sending and its body.

use base64::{Engine, prelude::BASE64_STANDARD};
use ring::hmac;

/// The least that the specification allows.
const KEY_BYTES_MIN: usize = 24;

pub(super) const HOW_TO_MAKE: &str = "make one with: echo whsec_$(openssl rand -base64 32)";

/// One key, or several while a secret is being replaced.
pub(super) struct Keys(Vec<hmac::Key>);

impl Keys {
    /// Reads secrets that are separated by spaces or line breaks.
    pub(super) fn parse(secrets: &str) -> Result<Self, String> {
        let key = |secret: &str| {
            let bytes = BASE64_STANDARD.decode(secret.strip_prefix("whsec_")?).ok()?;
            (bytes.len() >= KEY_BYTES_MIN).then(|| hmac::Key::new(hmac::HMAC_SHA256, &bytes))
        };
        let keys = secrets
            .split_whitespace()
            .map(key)
            .collect::<Option<Vec<_>>>()
            .filter(|keys| !keys.is_empty());
        keys.map(Self)
            .ok_or_else(|| format!("a secret is whsec_ and {KEY_BYTES_MIN} or more bytes in base64; {HOW_TO_MAKE}"))
    }

    /// The value of `webhook-signature`.
    pub(super) fn sign(&self, id: &str, seconds: u64, body: &[u8]) -> String {
        let content = [format!("{id}.{seconds}.").as_bytes(), body].concat();
        let signatures = self
            .0
            .iter()
            .map(|key| format!("v1,{}", BASE64_STANDARD.encode(hmac::sign(key, &content))));
        signatures.collect::<Vec<_>>().join(" ")
    }
}
