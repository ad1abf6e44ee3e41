//! Signs a message as Standard Webhooks says: HMAC-SHA256 over its id, the time of sending and its body.
//!
//! That is one call to `ring`, which TLS brings anyway, so a library for it would only add a second SHA-256.

use base64::{Engine, prelude::BASE64_STANDARD};
use ring::hmac;

use crate::output::error::SettingError;

/// The least that the specification allows.
const KEY_BYTES_MIN: usize = 24;

/// One key, or several while a secret is being replaced.
pub(super) struct Keys(Vec<hmac::Key>);

impl Keys {
    /// Reads secrets that are separated by spaces or line breaks.
    pub(super) fn parse(secrets: &str) -> Result<Self, SettingError> {
        let key = |secret: &str| {
            let bytes = BASE64_STANDARD.decode(secret.strip_prefix("whsec_")?).ok()?;
            (bytes.len() >= KEY_BYTES_MIN).then(|| hmac::Key::new(hmac::HMAC_SHA256, &bytes))
        };
        let keys: Option<Vec<_>> = secrets.split_whitespace().map(key).collect();
        match keys {
            Some(keys) if !keys.is_empty() => Ok(Self(keys)),
            _ => Err(SettingError::InvalidSecret {
                bytes_min: KEY_BYTES_MIN,
            }),
        }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_secret_signs_and_a_weak_one_is_refused() {
        let secret = |byte, length| format!("whsec_{}", BASE64_STANDARD.encode(vec![byte; length]));
        let sign = |secrets: &str| Keys::parse(secrets).map(|keys| keys.sign("msg_1", 1_700_000_000, b"{}"));
        let (old, new) = (secret(1, 24), secret(2, 32));
        assert_eq!(sign(&old).unwrap(), "v1,xw1cY1xdoqrK+MlQLDPbSB5pvSIi6K4Pe82bh9fr3YM=");
        assert_eq!(
            sign(&format!("{old}\r\n{new}\r\n")).unwrap(),
            [sign(&old).unwrap(), sign(&new).unwrap()].join(" ")
        );
        for weak in [
            "",
            "hunter2",
            "whsec_hunter2",
            &old[6..],
            &secret(1, 23),
            &format!("{old} hunter2"),
        ] {
            assert!(
                sign(weak).is_err_and(|error| !error.to_string().contains("hunter2")),
                "{weak}"
            );
        }
    }
}
