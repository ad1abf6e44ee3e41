//! The API's certificate, and whom it takes client certificates from.

use std::{path::Path, sync::Arc};

use rustls::{
    RootCertStore, ServerConfig,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::{VerifierBuilderError, WebPkiClientVerifier, danger::ClientCertVerifier},
};
use tokio_rustls::TlsAcceptor;

use crate::config::{FileError, Tls, is_set, read_file};

/// Why the settings under `[tls]` cannot be used.
#[derive(Debug, thiserror::Error)]
pub(crate) enum TlsError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error("tls.key_file holds no private key; give an unencrypted one in PEM")]
    NoPrivateKey,
    #[error("{setting} holds no certificate; give one in PEM")]
    NoCertificate { setting: &'static str },
    #[error("tls.cert_file and tls.key_file are no pair ({0}); replace both")]
    NoPair(rustls::Error),
    #[error("tls.client_ca_file: {0}")]
    ClientCa(#[from] VerifierBuilderError),
    #[error("TLS has no crypto provider")]
    NoProvider,
    #[error("cannot set up TLS: {0}")]
    Setup(rustls::Error),
}

/// `None` if the API is plain.
pub(crate) fn load(tls: &Tls) -> Result<Option<TlsAcceptor>, TlsError> {
    if !is_set(&tls.cert_file) {
        return Ok(None);
    }
    let key_pem = read_file(&tls.key_file, "tls.key_file")?;
    let key = PrivateKeyDer::from_pem_slice(&key_pem).map_err(|_| TlsError::NoPrivateKey)?;
    let provider = CryptoProvider::get_default().ok_or(TlsError::NoProvider)?;
    let clients = client_verifier(tls, provider)?;
    let chain = certificates(&tls.cert_file, "tls.cert_file")?;

    let builder = ServerConfig::builder_with_provider(Arc::clone(provider));
    let builder = builder.with_safe_default_protocol_versions().map_err(TlsError::Setup)?;
    let builder = builder.with_client_cert_verifier(clients);
    let mut config = builder.with_single_cert(chain, key).map_err(TlsError::NoPair)?;
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Ok(Some(Arc::new(config).into()))
}

fn client_verifier(tls: &Tls, provider: &Arc<CryptoProvider>) -> Result<Arc<dyn ClientCertVerifier>, TlsError> {
    if !is_set(&tls.client_ca_file) {
        return Ok(WebPkiClientVerifier::no_client_auth());
    }
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates(&tls.client_ca_file, "tls.client_ca_file")?);
    Ok(WebPkiClientVerifier::builder_with_provider(roots.into(), Arc::clone(provider)).build()?)
}

fn certificates(path: &Path, setting: &'static str) -> Result<Vec<CertificateDer<'static>>, TlsError> {
    let pem = read_file(path, setting)?;
    let parsed: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&pem).collect();
    match parsed {
        Ok(chain) if !chain.is_empty() => Ok(chain),
        _ => Err(TlsError::NoCertificate { setting }),
    }
}
