//! How a gateway proves itself to NATS, and checks the server.

use std::sync::Arc;

use async_nats::{Auth, AuthError, ConnectOptions};
use nkeys::KeyPair;

use super::setup_error::SetupError;
use crate::config::{Nats, Secret, is_set, read_file};

/// Options with the configured credentials and TLS. The files are read for each connection, so they may rotate.
pub(super) fn options(nats: &Nats) -> Result<ConnectOptions, SetupError> {
    // A mistake that is there from the start stops the start.
    auth(nats, b"")?;
    let shared = Arc::new(nats.clone());
    let mut options = ConnectOptions::with_auth_callback(move |nonce| {
        std::future::ready(auth(&shared, &nonce).map_err(AuthError::new))
    });
    if is_set(&nats.ca_file) {
        read_file(&nats.ca_file, "nats.ca_file")?;
        options = options.add_root_certificates(nats.ca_file.clone()).require_tls(true);
    }
    if is_set(&nats.cert_file) || is_set(&nats.key_file) {
        read_file(&nats.cert_file, "nats.cert_file")?;
        read_file(&nats.key_file, "nats.key_file")?;
        options = options
            .add_client_certificate(nats.cert_file.clone(), nats.key_file.clone())
            .require_tls(true);
    }
    Ok(if nats.tls_first { options.tls_first() } else { options })
}

fn auth(nats: &Nats, nonce: &[u8]) -> Result<Auth, SetupError> {
    let mut auth = Auth::new();
    let decoded = |text| {
        percent_encoding::percent_decode_str(text)
            .decode_utf8_lossy()
            .into_owned()
    };
    let servers = nats.servers()?;
    let in_url = servers
        .iter()
        .find_map(|server| Some((server.username()?, server.password())));
    match in_url {
        Some((user, Some(password))) => {
            auth.username = Some(decoded(user));
            auth.password = Some(decoded(password));
        }
        Some((token, None)) => auth.token = Some(decoded(token)),
        None => {}
    }
    if !nats.user.is_empty() {
        auth.username = Some(nats.user.clone());
        auth.password = nats.password.or_file(&nats.password_file, "nats.password_file")?;
    }
    auth.token = nats.token.or_file(&nats.token_file, "nats.token_file")?.or(auth.token);

    // Both kinds of file have the seed on a line of its own, and a credentials file also has the JWT.
    for (path, key) in [
        (&nats.nkey_file, "nats.nkey_file"),
        (&nats.credentials_file, "nats.credentials_file"),
    ] {
        let Some(text) = Secret::default().or_file(path, key)? else {
            continue;
        };
        let lines = || text.lines().map(str::trim);
        let pair = lines().find_map(|line| KeyPair::from_seed(line).ok());
        let pair = pair.ok_or(SetupError::NoSeed { key })?;
        auth.signature = Some(pair.sign(nonce).map_err(|_| SetupError::CannotSign { key })?);
        match lines().find(|line| line.starts_with("eyJ")) {
            Some(jwt) => auth.jwt = Some(jwt.into()),
            None => auth.nkey = Some(pair.public_key()),
        }
    }
    Ok(auth)
}
