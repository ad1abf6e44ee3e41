//! Posts JSON to where an output's settings say. Any part of a URL may be a secret, and so may an answer's
//! body, so no message here quotes either.

use std::{error::Error, io, path::PathBuf, time::Duration};

use bytes::Bytes;
use faultgate_core::model::units::Span;
use reqwest::{
    Certificate, Client, StatusCode, Url,
    header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue, RETRY_AFTER},
    redirect,
};

use crate::config::{Secret, is_set, read_file};

/// An answer's body is read only so that the connection can be used again, and no further than this.
const ANSWER_BYTES_MAX: usize = 16 << 10;

/// A secret setting and its twin that names a file. The file is read for each request, so it may rotate.
#[derive(Clone)]
pub(super) struct Source {
    key: &'static str,
    given: Secret,
    file: PathBuf,
}

impl Source {
    pub(super) fn new(key: &'static str, given: &Secret, file: impl Into<PathBuf>) -> Self {
        Self {
            key,
            given: given.clone(),
            file: file.into(),
        }
    }

    /// Empty if neither is set.
    pub(super) fn read(&self) -> Result<String, String> {
        let Self { key, given, file } = self;
        if is_set(file) && !given.0.is_empty() {
            return Err(format!("both {key} and {key}_file are set; remove one"));
        }
        match given.or_file(file, &format!("{key}_file"))? {
            Some(text) if text.is_empty() => Err(format!("{} is empty; check {key}_file", file.display())),
            text => Ok(text.unwrap_or_default().trim().into()),
        }
    }
}

/// Why a request did not deliver.
#[derive(Debug)]
pub(super) struct Refusal {
    /// With the way out. It has no numbers that change, since each change is news in the feed.
    pub cause: String,
    /// Zero unless the receiver named a wait.
    pub retry_after: Duration,
}

impl From<String> for Refusal {
    fn from(cause: String) -> Self {
        Self {
            cause,
            retry_after: Duration::ZERO,
        }
    }
}

#[derive(Clone)]
pub(super) struct Receiver {
    client: Client,
    token: Source,
    timeout: Span,
}

impl Receiver {
    pub(super) fn new(token: Source, ca_file: &std::path::Path, timeout: Span) -> Result<Self, String> {
        let builder = || {
            let builder = Client::builder().user_agent(format!("faultgate/{}", crate::VERSION));
            builder
                .redirect(redirect::Policy::none())
                .timeout(Duration::from_millis(timeout.0))
        };
        let client = if is_set(ca_file) {
            let roots = Certificate::from_pem_bundle(&read_file(ca_file, "ca_file")?).unwrap_or_default();
            let client = (!roots.is_empty())
                .then(|| builder().tls_certs_only(roots).build().ok())
                .flatten();
            client.ok_or("ca_file holds no usable certificate; give it in PEM")?
        } else {
            // A system without CAs can still speak plain HTTP.
            let client = builder().build().or_else(|_| builder().tls_certs_only([]).build());
            client.map_err(|error| format!("cannot set up HTTP: {error}"))?
        };
        let receiver = Self { client, token, timeout };
        receiver.authorization()?;
        Ok(receiver)
    }

    /// Succeeds only on a 2xx answer.
    pub(super) async fn post(&self, url: Url, mut headers: HeaderMap, body: Bytes) -> Result<(), Refusal> {
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.extend(self.authorization()?.map(|value| (AUTHORIZATION, value)));
        let sent = self.client.post(url).headers(headers).body(body).send().await;
        let mut answer = sent.map_err(|error| self.explain(&error))?;
        let mut read = 0;
        while let Ok(Some(chunk)) = answer.chunk().await
            && read < ANSWER_BYTES_MAX
        {
            read += chunk.len();
        }
        let status = answer.status();
        let way_out = match status {
            _ if status.is_success() => return Ok(()),
            _ if status.is_redirection() => "redirects are not followed, so give the final URL",
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => "check the credentials",
            StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED | StatusCode::GONE => "check the URL",
            _ => "see the receiver's log",
        };
        let seconds = answer
            .headers()
            .get(RETRY_AFTER)
            .and_then(|value| value.to_str().ok()?.parse().ok());
        let retry_after = Duration::from_secs(seconds.unwrap_or(0));
        Err(Refusal {
            cause: format!("it answers {status}; {way_out}"),
            retry_after,
        })
    }

    fn authorization(&self) -> Result<Option<HeaderValue>, String> {
        let token = self.token.read()?;
        let mut value = HeaderValue::try_from(format!("Bearer {token}"))
            .map_err(|_| "the token has a line break or a control character; keep it to one line")?;
        value.set_sensitive(true);
        Ok((!token.is_empty()).then_some(value))
    }

    /// The library's own words would name the URL or the host.
    fn explain(&self, error: &reqwest::Error) -> String {
        // An I/O error's `source` skips the error that it wraps.
        let causes = std::iter::successors(error.source(), |&cause| match cause.downcast_ref::<io::Error>() {
            Some(wrapper) => wrapper.get_ref().map(|inner| inner as &(dyn Error + 'static)),
            None => cause.source(),
        });
        let is_refusal = |cause: &io::Error| cause.kind() == io::ErrorKind::ConnectionRefused;
        match causes.clone().find_map(|cause| cause.downcast_ref::<rustls::Error>()) {
            Some(rustls::Error::InvalidCertificate(_)) => {
                "its certificate is not trusted, or is for another name; check ca_file and the URL".into()
            }
            Some(_) => "the TLS handshake fails; check the URL's scheme and port".into(),
            None if error.is_timeout() => {
                format!(
                    "no answer comes within {}; check the network, or raise timeout",
                    self.timeout
                )
            }
            None if causes.clone().any(|cause| cause.downcast_ref().is_some_and(is_refusal)) => {
                "the connection is refused; check that it runs, and the URL".into()
            }
            None if error.is_connect() => "it cannot be reached; check the URL's host and the network".into(),
            None => "the connection breaks before an answer; see the receiver's log".into(),
        }
    }
}

pub(super) fn parse_url(text: &str) -> Result<Url, String> {
    let url = Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"));
    // The parser would drop line breaks, and so join two URLs into one.
    let url = url.filter(|_| !text.contains(char::is_whitespace));
    url.ok_or_else(|| "the URL is not valid; it starts with http:// or https:// and has no spaces".into())
}
