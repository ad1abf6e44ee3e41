//! The flags with which a command proves who it is, and checks who the gateway is.

use std::{convert::Infallible, path::PathBuf};

use faultgate_core::ingest;
use tonic::transport::{Certificate, ClientTlsConfig, Identity};

use crate::config::{FileError, Secret, read_file};

#[derive(Clone, Debug, Default, clap::Args)]
pub(super) struct Credentials {
    /// A token. Prefer the variable or --token-file, since others can see a command line
    #[arg(long, env = "FAULTGATE_TOKEN", hide_env_values = true, value_parser = secret)]
    token: Option<Secret>,
    /// A file with a token, read again for each call
    #[arg(long, env = "FAULTGATE_TOKEN_FILE", value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// The CA of an https:// gateway, in PEM [default: the system's]
    #[arg(long, env = "FAULTGATE_CA_FILE", value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// A client certificate, in PEM
    #[arg(long, env = "FAULTGATE_CERT_FILE", value_name = "FILE", requires = "key_file")]
    cert_file: Option<PathBuf>,
    /// Its private key
    #[arg(long, env = "FAULTGATE_KEY_FILE", value_name = "FILE", requires = "cert_file")]
    key_file: Option<PathBuf>,
}

impl Credentials {
    pub(super) fn tls(&self) -> Result<ClientTlsConfig, FileError> {
        let mut tls = ClientTlsConfig::new();
        tls = match &self.ca_file {
            Some(ca_file) => tls.ca_certificate(Certificate::from_pem(read_file(ca_file, "--ca-file")?)),
            None => tls.with_native_roots(),
        };
        if let (Some(cert_file), Some(key_file)) = (&self.cert_file, &self.key_file) {
            let certificate = read_file(cert_file, "--cert-file")?;
            let key = read_file(key_file, "--key-file")?;
            tls = tls.identity(Identity::from_pem(certificate, key));
        }
        Ok(tls)
    }

    /// The token as it is now, from the file if there is one. Empty if there is no token.
    pub(super) fn token(&self) -> Result<String, FileError> {
        if let Some(file) = &self.token_file
            && let Some(token) = ingest::text(&read_file(file, "--token-file")?)
        {
            return Ok(token);
        }
        Ok(self.token.clone().map(|token| token.0).unwrap_or_default())
    }
}

fn secret(text: &str) -> Result<Secret, Infallible> {
    Ok(Secret(text.into()))
}
