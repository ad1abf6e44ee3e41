//! Posts JSON to where an output's settings say.

use std::{error::Error, io, path::Path, time::Duration};

use bytes::Bytes;
use faultgate_core::model::units::Span;
use reqwest::{
    Certificate, Client, Url,
    header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue, RETRY_AFTER},
    redirect,
};

use super::{
    error::{RequestError, SettingError},
    source::Source,
};
use crate::config::{is_set, read_file};

/// An answer's body is read only so that the connection can be used again, and no further than this.
const ANSWER_BYTES_MAX: usize = 16 << 10;

#[derive(Clone)]
pub(super) struct Receiver {
    client: Client,
    token: Source,
    timeout: Span,
}

impl Receiver {
    pub(super) fn new(token: Source, ca_file: &Path, timeout: Span) -> Result<Self, SettingError> {
        let builder = || {
            let builder = Client::builder().user_agent(format!("faultgate/{}", crate::VERSION));
            builder
                .redirect(redirect::Policy::none())
                .timeout(Duration::from_millis(timeout.0))
        };
        let client = if is_set(ca_file) {
            let roots = Certificate::from_pem_bundle(&read_file(ca_file, "ca_file")?).unwrap_or_default();
            if roots.is_empty() {
                return Err(SettingError::InvalidCa);
            }
            builder()
                .tls_certs_only(roots)
                .build()
                .map_err(|_| SettingError::InvalidCa)?
        } else {
            // A system without CAs can still speak plain HTTP.
            let client = builder().build().or_else(|_| builder().tls_certs_only([]).build());
            client.map_err(SettingError::Http)?
        };
        let receiver = Self { client, token, timeout };
        receiver.authorization()?;
        Ok(receiver)
    }

    /// Succeeds only on a 2xx answer.
    pub(super) async fn post(&self, url: Url, mut headers: HeaderMap, body: Bytes) -> Result<(), RequestError> {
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
        if status.is_success() {
            return Ok(());
        }
        let seconds = answer
            .headers()
            .get(RETRY_AFTER)
            .and_then(|value| value.to_str().ok()?.parse().ok());
        let retry_after = Duration::from_secs(seconds.unwrap_or(0));
        Err(RequestError::Answer { status, retry_after })
    }

    fn authorization(&self) -> Result<Option<HeaderValue>, SettingError> {
        let token = self.token.read()?;
        let mut value = HeaderValue::try_from(format!("Bearer {token}")).map_err(|_| SettingError::InvalidToken)?;
        value.set_sensitive(true);
        Ok((!token.is_empty()).then_some(value))
    }

    /// The library's own words would name the URL or the host.
    fn explain(&self, error: &reqwest::Error) -> RequestError {
        // An I/O error's `source` skips the error that it wraps.
        let causes = std::iter::successors(error.source(), |&cause| match cause.downcast_ref::<io::Error>() {
            Some(wrapper) => wrapper.get_ref().map(|inner| inner as &(dyn Error + 'static)),
            None => cause.source(),
        });
        let is_refusal = |cause: &io::Error| cause.kind() == io::ErrorKind::ConnectionRefused;
        match causes.clone().find_map(|cause| cause.downcast_ref::<rustls::Error>()) {
            Some(rustls::Error::InvalidCertificate(_)) => RequestError::Certificate,
            Some(_) => RequestError::Handshake,
            None if error.is_timeout() => RequestError::Timeout(self.timeout),
            None if causes.clone().any(|cause| cause.downcast_ref().is_some_and(is_refusal)) => RequestError::Refused,
            None if error.is_connect() => RequestError::Unreachable,
            None => RequestError::Broken,
        }
    }
}

pub(super) fn parse_url(text: &str) -> Result<Url, SettingError> {
    let url = Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"));
    // The parser would drop line breaks, and so join two URLs into one.
    let url = url.filter(|_| !text.contains(char::is_whitespace));
    url.ok_or(SettingError::InvalidUrl)
}
