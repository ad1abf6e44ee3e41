//! One Slack channel or PagerDuty service: its settings, the form of its messages, and what its answers mean.

use std::time::Duration;

use reqwest::{StatusCode, Url, header::HeaderMap};
use serde_json::Value;
use tokio::time::sleep;

use super::{ledger::News, mark::Kind, pagerduty, slack};
use crate::{
    config::outputs::{self, WebhookFormat},
    output::{
        error::{RequestError, SettingError},
        format::TEST_TEXT,
        receiver::{Receiver, parse_url},
        source::Source,
    },
};

/// How often a test tries to resolve its own page.
const TEST_RESOLVE_TRIES: u32 = 3;
/// It waits at most this long between those tries.
const TEST_WAIT_MAX: Duration = Duration::from_secs(30);

enum Vendor {
    Slack,
    PagerDuty { routing_key: Source },
}

pub(super) struct Target {
    vendor: Vendor,
    url: Source,
    receiver: Receiver,
    console: Option<Url>,
}

impl Target {
    pub(super) fn new(settings: &outputs::Webhook, console: Option<Url>) -> Result<Self, SettingError> {
        let url = Source::new("url", &settings.url, &settings.url_file);
        let vendor = if settings.format == WebhookFormat::Pagerduty {
            let routing_key = Source::new("routing_key", &settings.routing_key, &settings.routing_key_file);
            if read_routing_key(&routing_key)?.is_empty() {
                let variable = settings.variable("routing_key");
                return Err(SettingError::NoRoutingKey { variable });
            }
            Vendor::PagerDuty { routing_key }
        } else if url.read()?.is_empty() {
            let variable = settings.variable("url");
            return Err(SettingError::NoUrl { variable });
        } else {
            Vendor::Slack
        };
        let token = Source::new("token", &settings.token, &settings.token_file);
        let target = Self {
            vendor,
            url,
            receiver: Receiver::new(token, &settings.ca_file, settings.timeout)?,
            console,
        };
        target.url()?;
        Ok(target)
    }

    pub(super) fn kind(&self) -> Kind {
        match self.vendor {
            Vendor::Slack => Kind::Chat,
            Vendor::PagerDuty { .. } => Kind::Page,
        }
    }

    /// The least time between two requests.
    pub(super) fn pace(&self) -> Duration {
        match self.vendor {
            Vendor::Slack => slack::PACE,
            Vendor::PagerDuty { .. } => pagerduty::PACE,
        }
    }

    /// The next request's body, and the part of the news that it tells.
    pub(super) fn compose<'a>(&self, news: &'a [News], lane: &str) -> Option<(Value, &'a [News])> {
        let console = self.console.as_ref();
        let first = news.first()?;
        Some(match self.vendor {
            Vendor::Slack if news.len() > slack::SINGLY_MAX => (slack::digest(news, lane, console), news),
            Vendor::Slack => (slack::message(first, lane, console), &news[..1]),
            Vendor::PagerDuty { .. } => (pagerduty::event(first, lane, console), &news[..1]),
        })
    }

    pub(super) async fn post(&self, mut body: Value) -> Result<(), RequestError> {
        let mut way_out = "check the URL, which Slack revokes with its app or channel";
        if let Vendor::PagerDuty { routing_key } = &self.vendor {
            body["routing_key"] = read_routing_key(routing_key)?.into();
            way_out = "check the routing key and the URL";
        }
        let posted = self
            .receiver
            .post(self.url()?, HeaderMap::new(), body.to_string().into());
        posted.await.map_err(|error| match error {
            RequestError::Answer { status, retry_after } => match status {
                StatusCode::BAD_REQUEST | StatusCode::PAYLOAD_TOO_LARGE => RequestError::Rejected { status, way_out },
                StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN | StatusCode::NOT_FOUND | StatusCode::GONE => {
                    RequestError::Denied { status, way_out }
                }
                _ => RequestError::Answer { status, retry_after },
            },
            other => other,
        })
    }

    pub(super) async fn send_test(&self, lane: &str) -> Result<&'static str, RequestError> {
        if let Vendor::Slack = self.vendor {
            self.post(slack::test(TEST_TEXT, lane, self.console.as_ref())).await?;
            return Ok("it took a test message");
        }
        // The key is always the same, so the next test resolves an alert that this one could not.
        let key = format!("faultgate/{lane}/test");
        let triggered = self.post(pagerduty::test(TEST_TEXT, &key)).await;
        // A trigger that got no answer may still have arrived.
        if let Ok(()) | Err(RequestError::Timeout(_) | RequestError::Broken) = triggered {
            let resolved = self.resolve_test(&key).await;
            triggered?;
            resolved.map_err(|cause| RequestError::TestLeftOpen(cause.into()))?;
        } else {
            triggered?;
        }
        Ok("it took a test alert and its resolution")
    }

    async fn resolve_test(&self, key: &str) -> Result<(), RequestError> {
        let mut wait = self.pace();
        let mut tries = 0;
        loop {
            sleep(wait).await;
            tries += 1;
            match self.post(pagerduty::resolve(key)).await {
                Err(cause) if tries < TEST_RESOLVE_TRIES => wait = cause.retry_after().clamp(wait, TEST_WAIT_MAX),
                result => return result,
            }
        }
    }

    fn url(&self) -> Result<Url, SettingError> {
        match (self.url.read()?.as_str(), &self.vendor) {
            ("", Vendor::PagerDuty { .. }) => parse_url(pagerduty::EVENTS_URL),
            (url, _) => parse_url(url),
        }
    }
}

fn read_routing_key(source: &Source) -> Result<String, SettingError> {
    let key = source.read()?;
    // PagerDuty would answer each page with 400, and each would be skipped.
    if key.contains(|c: char| !c.is_ascii_graphic() || matches!(c, '"' | '\'' | '/')) {
        return Err(SettingError::InvalidRoutingKey);
    }
    Ok(key)
}
