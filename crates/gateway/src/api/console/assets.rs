//! What each of the console's URLs serves. The files are those of `web/`, embedded in the binary.

use std::{collections::HashMap, io::Write, sync::LazyLock};

use bytes::Bytes;
use flate2::{Compression, write::GzEncoder};
use include_dir::{Dir, include_dir};
use tracing::error;

use super::bundle::bundle;

static WEB: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/web");

const HTML: &str = "text/html; charset=utf-8";
const SCRIPT: &str = "text/javascript; charset=utf-8";
const STYLE: &str = "text/css; charset=utf-8";

/// Each URL, its content type, and the file that it serves together with all that the file imports.
const URLS: [(&str, &str, &str); 8] = [
    ("/", HTML, "console/index.html"),
    ("/faultgate.js", SCRIPT, "components/index.js"),
    ("/assets/console.js", SCRIPT, "console/main.js"),
    ("/assets/console.css", STYLE, "console/console.css"),
    ("/assets/icon.svg", "image/svg+xml", "console/icon.svg"),
    ("/chat", HTML, "chat/index.html"),
    ("/assets/chat.js", SCRIPT, "chat/main.js"),
    ("/assets/chat.css", STYLE, "chat/chat.css"),
];

pub(super) struct Asset {
    pub content_type: &'static str,
    pub plain: Bytes,
    pub gzip: Option<Bytes>,
}

/// Built for the first browser, so that a gateway without one never pays for it.
static ASSETS: LazyLock<HashMap<&str, Asset>> = LazyLock::new(|| {
    let mut assets = HashMap::new();
    for (url, content_type, file) in URLS {
        match bundle(file, &|path| WEB.get_file(path)?.contents_utf8()) {
            Ok(text) => {
                let asset = Asset {
                    content_type,
                    gzip: gzip(&text),
                    plain: text.into(),
                };
                assets.insert(url, asset);
            }
            Err(error) => error!(%error, url, "cannot serve a file of the console; please report this"),
        }
    }
    assets
});

pub(super) fn find(url: &str) -> Option<&'static Asset> {
    ASSETS.get(url)
}

fn gzip(text: &str) -> Option<Bytes> {
    let mut packer = GzEncoder::new(Vec::new(), Compression::best());
    packer.write_all(text.as_bytes()).ok()?;
    packer.finish().ok().map(Bytes::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_url_is_served_whole() {
        for (url, ..) in URLS {
            let text = str::from_utf8(&find(url).expect(url).plain).unwrap();
            let unjoined = ["import ", "@import ", "export "];
            let left = text
                .lines()
                .find(|line| unjoined.iter().any(|word| line.starts_with(word)));
            assert_eq!(left, None, "{url}");
        }
    }
}
