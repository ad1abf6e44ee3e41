//! The console, the web components and the sample chat, embedded from `web/`.

use std::{
    io::Write,
    net::SocketAddr,
    sync::{Arc, LazyLock},
};

use axum::{
    Router,
    extract::State,
    http::{HeaderMap, Uri, header::*},
    response::{IntoResponse, Response},
    routing::get,
};
use bytes::Bytes;
use flate2::{Compression, write::GzEncoder};

use super::{http, refusal::header};
use crate::config::Config;
use crate::service::Service;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

/// A file's name and text.
type Source = (&'static str, &'static str);

macro_rules! sources {
    ($folder:literal: $($name:literal),+) => {
        &[$(($name, include_str!(concat!("../../web/", $folder, "/", $name)))),+]
    };
}

// Each file comes after those that it imports.
const COMPONENTS: &[Source] = sources!("components": "theme.css", "parts.css", "dom.js", "words.js", "link.js",
    "feed.js", "actions.js", "part.js", "hold.js", "note.js", "anchor.js", "banner.js", "timeline.js", "status.js", "index.js");
const CONSOLE: &[Source] = sources!("console": "filters.js", "log.js", "plots.js", "now.js", "lanes.js", "report.js", "token.js", "welcome.js", "main.js");
const STYLES: &[Source] = sources!("components": "theme.css", "parts.css");

struct Asset {
    path: &'static str,
    kind: &'static str,
    plain: Bytes,
    gzip: Option<Bytes>,
}

/// Built for the first browser, so that a gateway without one never pays for it.
static ASSETS: LazyLock<Vec<Asset>> = LazyLock::new(|| {
    const HTML: &str = "text/html; charset=utf-8";
    const SCRIPT: &str = "text/javascript; charset=utf-8";
    const STYLE: &str = "text/css; charset=utf-8";
    let text = |groups: &[&[Source]]| groups.concat().iter().map(|(_, text)| *text).collect::<String>();
    let assets = [
        ("/", HTML, text(&[sources!("console": "index.html")])),
        ("/faultgate.js", SCRIPT, module(COMPONENTS)),
        ("/assets/console.js", SCRIPT, module(COMPONENTS) + &module(CONSOLE)),
        (
            "/assets/console.css",
            STYLE,
            text(&[STYLES, sources!("console": "console.css")]),
        ),
        (
            "/assets/icon.svg",
            "image/svg+xml",
            text(&[sources!("console": "icon.svg")]),
        ),
        ("/chat", HTML, text(&[sources!("chat": "index.html")])),
        (
            "/assets/chat.js",
            SCRIPT,
            module(sources!("chat": "producer.js", "main.js")),
        ),
        ("/assets/chat.css", STYLE, text(&[STYLES, sources!("chat": "chat.css")])),
    ];
    assets
        .map(|(path, kind, text)| Asset {
            path,
            kind,
            gzip: gzip(&text),
            plain: text.into(),
        })
        .into()
});

pub(super) fn router() -> Router<Arc<Service>> {
    Router::new()
        .route("/", get(serve))
        .route("/faultgate.js", get(serve))
        .route("/chat", get(serve))
        .route("/assets/{name}", get(serve))
}

/// Whether `path` is one of these files. They hold no data, so they need no token.
pub(super) fn has(path: &str) -> bool {
    matches!(path, "/" | "/faultgate.js" | "/chat") || path.starts_with("/assets/")
}

/// Where a browser on this host finds the console.
pub(crate) fn url(config: &Config, address: SocketAddr) -> String {
    let scheme = if config.tls.cert_file.as_os_str().is_empty() {
        "http"
    } else {
        "https"
    };
    match address.ip().is_unspecified() {
        true => format!("{scheme}://localhost:{}/", address.port()),
        false => format!("{scheme}://{address}/"),
    }
}

async fn serve(State(service): State<Arc<Service>>, uri: Uri, headers: HeaderMap) -> Response {
    let offered = |asset: &&Asset| asset.path != "/chat" || service.config.api.sample_chat;
    let Some(asset) = ASSETS.iter().find(|asset| asset.path == uri.path()).filter(offered) else {
        return http::not_found(headers).await;
    };
    let about = [
        (CONTENT_TYPE, asset.kind),
        (CONTENT_SECURITY_POLICY, POLICY),
        (REFERRER_POLICY, "same-origin"),
    ];
    let codings = header(&headers, "accept-encoding").unwrap_or("");
    match asset
        .gzip
        .clone()
        .filter(|_| codings.split(',').any(|coding| coding.trim() == "gzip"))
    {
        Some(packed) => (about, [(CONTENT_ENCODING, "gzip")], packed).into_response(),
        None => (about, asset.plain.clone()).into_response(),
    }
}

/// Joins ES modules into one, in place of a bundler. Their top-level names must differ, and each import
/// must fit on a line. A style sheet becomes a constant named after its file, as it is imported.
fn module(sources: &[Source]) -> String {
    let script = |text: &str| {
        let lines = text.split_inclusive('\n').filter(|line| !line.starts_with("import "));
        lines
            .map(|line| line.strip_prefix("export ").unwrap_or(line))
            .collect::<String>()
    };
    let part = |&(name, text): &Source| match name.strip_suffix(".css") {
        Some(sheet) => format!("const {sheet} = new CSSStyleSheet();\n{sheet}.replaceSync(String.raw`{text}`);\n"),
        None => script(text),
    };
    sources.iter().map(part).collect()
}

fn gzip(text: &str) -> Option<Bytes> {
    let mut packer = GzEncoder::new(Vec::new(), Compression::best());
    packer
        .write_all(text.as_bytes())
        .and_then(|()| packer.finish())
        .ok()
        .map(Into::into)
}
