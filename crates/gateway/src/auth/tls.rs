//! The API's certificate, and whom it takes client certificates from.

use std::{path::Path, sync::Arc};

use rustls::{
    RootCertStore, ServerConfig,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::WebPkiClientVerifier,
};
use tokio_rustls::TlsAcceptor;

use crate::config::{Tls, read_file};

/// `None` if the API is plain.
pub(crate) fn load(tls: &Tls) -> Result<Option<TlsAcceptor>, String> {
    if tls.cert_file.as_os_str().is_empty() {
        return Ok(None);
    }
    let key = PrivateKeyDer::from_pem_slice(&read_file(&tls.key_file, "tls.key_file")?);
    let key = key.map_err(|_| "tls.key_file holds no private key; give an unencrypted one in PEM")?;
    let provider = Arc::clone(CryptoProvider::get_default().ok_or("TLS has no crypto provider")?);
    let builder = ServerConfig::builder_with_provider(Arc::clone(&provider)).with_safe_default_protocol_versions();
    let builder = builder.map_err(|error| format!("cannot set up TLS: {error}"))?;
    let builder = match tls.client_ca_file.as_os_str().is_empty() {
        true => builder.with_no_client_auth(),
        false => {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(certificates(&tls.client_ca_file, "tls.client_ca_file")?);
            let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider).build();
            builder.with_client_cert_verifier(verifier.map_err(|error| format!("tls.client_ca_file: {error}"))?)
        }
    };
    let config = builder.with_single_cert(certificates(&tls.cert_file, "tls.cert_file")?, key);
    let mut config =
        config.map_err(|error| format!("tls.cert_file and tls.key_file are no pair ({error}); replace both"))?;
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Ok(Some(Arc::new(config).into()))
}

fn certificates(path: &Path, key: &str) -> Result<Vec<CertificateDer<'static>>, String> {
    let parsed: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&read_file(path, key)?).collect();
    parsed
        .ok()
        .filter(|chain| !chain.is_empty())
        .ok_or_else(|| format!("{key} holds no certificate; give one in PEM"))
}
