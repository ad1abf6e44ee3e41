//! Serves the console, the web components and the sample chat.

mod assets;
mod bundle;

use std::{net::SocketAddr, sync::Arc};

use axum::{
    Router,
    extract::State,
    http::{
        HeaderMap, Uri,
        header::{CONTENT_ENCODING, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY},
    },
    response::{IntoResponse, Response},
    routing::get,
};

use super::{http, refusal::header};
use crate::{
    config::{Config, is_set},
    service::Service,
};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

pub(super) fn router() -> Router<Arc<Service>> {
    Router::new()
        .route("/", get(serve))
        .route("/faultgate.js", get(serve))
        .route("/chat", get(serve))
        .route("/assets/{name}", get(serve))
}

/// Whether `path` is one of these files. They hold no data, so they need no token.
pub(super) fn is_route(path: &str) -> bool {
    matches!(path, "/" | "/faultgate.js" | "/chat") || path.starts_with("/assets/")
}

/// Where a browser on this host finds the console.
pub(crate) fn url(config: &Config, address: SocketAddr) -> String {
    let scheme = if is_set(&config.tls.cert_file) { "https" } else { "http" };
    if address.ip().is_unspecified() {
        format!("{scheme}://localhost:{}/", address.port())
    } else {
        format!("{scheme}://{address}/")
    }
}

async fn serve(State(service): State<Arc<Service>>, uri: Uri, headers: HeaderMap) -> Response {
    let is_offered = uri.path() != "/chat" || service.config.api.sample_chat;
    let Some(asset) = assets::find(uri.path()).filter(|_| is_offered) else {
        return http::not_found(headers).await;
    };
    let about = [
        (CONTENT_TYPE, asset.content_type),
        (CONTENT_SECURITY_POLICY, POLICY),
        (REFERRER_POLICY, "same-origin"),
    ];
    let encodings = header(&headers, "accept-encoding").unwrap_or("");
    let takes_gzip = encodings.split(',').any(|encoding| encoding.trim() == "gzip");
    match &asset.gzip {
        Some(packed) if takes_gzip => (about, [(CONTENT_ENCODING, "gzip")], packed.clone()).into_response(),
        _ => (about, asset.plain.clone()).into_response(),
    }
}
