//! The settings of Alertmanager and webhooks. `output` reads the files that they name.

use std::{collections::BTreeMap, fmt::Display, path::PathBuf};

use faultgate_core::{feed::Filter, model::units::Span};
use faultgate_proto::{
    Named,
    v1::{Category, Loudness, SubscribeRequest, Tier},
};
use serde::{Deserialize, Serialize};

use super::{files::is_set, lane_name::LaneName, secret::Secret};

/// The labels that the gateway puts on an alert, which `alertmanager.labels` therefore cannot set.
/// It can set `dependency`, `environment` and `incident`, as configs did before alerts had them.
pub(crate) const OWN_LABELS: [&str; 9] = [
    "alertname",
    "lane",
    "service",
    "scope",
    "category",
    "tier",
    "severity",
    "fingerprint",
    "folded",
];
const TIMEOUT: Span = Span(15_000);

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(
    default,
    deny_unknown_fields,
    expecting = "a table, such as [alertmanager] with a url"
)]
pub(crate) struct Alertmanager {
    pub url: Secret,
    pub url_file: PathBuf,
    pub token: Secret,
    pub token_file: PathBuf,
    pub ca_file: PathBuf,
    pub timeout: Span,
    pub refresh: Span,
    pub labels: Vec<String>,
    pub filter: FilterSettings,
}

impl Default for Alertmanager {
    fn default() -> Self {
        Self {
            url: Secret::default(),
            url_file: PathBuf::new(),
            token: Secret::default(),
            token_file: PathBuf::new(),
            ca_file: PathBuf::new(),
            timeout: TIMEOUT,
            refresh: Span(60_000),
            labels: Vec::new(),
            filter: FilterSettings::default(),
        }
    }
}

impl Alertmanager {
    pub(crate) fn filter(&self) -> Result<Filter, InvalidFilter> {
        self.filter.build(Loudness::Notify)
    }

    /// The labels to add to every alert.
    pub(crate) fn labels(&self) -> Result<BTreeMap<String, String>, InvalidLabel> {
        self.labels.iter().map(|text| parse_label(text)).collect()
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum InvalidLabel {
    #[error("alertmanager.labels: the gateway sets {0} itself; choose another name")]
    Reserved(String),
    #[error("alertmanager.labels: {0:?} is not like \"cluster=eu\"; a name has letters, digits and `_`")]
    Malformed(String),
}

fn parse_label(text: &str) -> Result<(String, String), InvalidLabel> {
    let malformed = || InvalidLabel::Malformed(text.into());
    let (name, value) = text.split_once('=').ok_or_else(malformed)?;
    let name = name.trim();
    let value = value.trim();
    if OWN_LABELS.contains(&name) {
        return Err(InvalidLabel::Reserved(name.into()));
    }
    let starts_with_letter = name.starts_with(|c: char| c.is_ascii_alphabetic());
    let is_word = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if !starts_with_letter || !is_word || value.is_empty() {
        return Err(malformed());
    }
    Ok((name.into(), value.into()))
}

/// What a webhook's receiver expects.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum WebhookFormat {
    Standard,
    #[serde(alias = "Slack")]
    Slack,
    #[serde(alias = "PagerDuty")]
    Pagerduty,
}

/// A key that the webhook's format has no use for.
#[derive(Debug, thiserror::Error)]
pub(crate) enum StrayKey {
    #[error("Slack and PagerDuty check no signature; remove secret, secret_file and {0}")]
    Secret(String),
    #[error(
        "only PagerDuty takes a routing key; set format = \"pagerduty\", or remove routing_key, routing_key_file and {0}"
    )]
    RoutingKey(String),
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, expecting = "a table with a name, a url and a secret")]
pub(crate) struct Webhook {
    pub name: String,
    pub format: WebhookFormat,
    pub url: Secret,
    pub url_file: PathBuf,
    pub secret: Secret,
    pub secret_file: PathBuf,
    pub routing_key: Secret,
    pub routing_key_file: PathBuf,
    pub token: Secret,
    pub token_file: PathBuf,
    pub ca_file: PathBuf,
    pub timeout: Span,
    pub filter: FilterSettings,
}

impl Default for Webhook {
    fn default() -> Self {
        Self {
            name: String::new(),
            format: WebhookFormat::Standard,
            url: Secret::default(),
            url_file: PathBuf::new(),
            secret: Secret::default(),
            secret_file: PathBuf::new(),
            routing_key: Secret::default(),
            routing_key_file: PathBuf::new(),
            token: Secret::default(),
            token_file: PathBuf::new(),
            ca_file: PathBuf::new(),
            timeout: TIMEOUT,
            filter: FilterSettings::default(),
        }
    }
}

impl Webhook {
    pub(crate) fn filter(&self) -> Result<Filter, InvalidFilter> {
        self.filter.build(Loudness::Status)
    }

    pub(super) fn stray_key(&self) -> Option<StrayKey> {
        let has_secret = !self.secret.0.is_empty() || is_set(&self.secret_file);
        let has_routing_key = !self.routing_key.0.is_empty() || is_set(&self.routing_key_file);
        if has_routing_key && self.format != WebhookFormat::Pagerduty {
            return Some(StrayKey::RoutingKey(self.variable("routing_key")));
        }
        if has_secret && self.format != WebhookFormat::Standard {
            return Some(StrayKey::Secret(self.variable("secret")));
        }
        None
    }

    /// The variable that gives one of its secret settings.
    pub(crate) fn variable(&self, key: &str) -> String {
        format!("FAULTGATE_WEBHOOKS_{}_{key}", self.name)
            .replace('-', "_")
            .to_uppercase()
    }

    pub(super) fn read_variables(&mut self, variable: impl Fn(&str) -> Option<String>) {
        let read = |key| {
            let text = variable(&self.variable(key))?;
            let text = text.trim();
            (!text.is_empty()).then(|| Secret(text.into()))
        };
        let url = read("url");
        let secret = read("secret");
        let token = read("token");
        let routing_key = read("routing_key");
        if let Some(routing_key) = routing_key {
            self.routing_key = routing_key;
        }
        if let Some(url) = url {
            self.url = url;
        }
        if let Some(secret) = secret {
            self.secret = secret;
        }
        if let Some(token) = token {
            self.token = token;
        }
    }
}

/// The fields of `SubscribeRequest`, with enum values by name.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, expecting = "a table, such as { tiers = [\"A\"] }")]
pub(crate) struct FilterSettings {
    pub lanes: Vec<LaneName>,
    services: Vec<String>,
    scope: String,
    tiers: Vec<String>,
    categories: Vec<String>,
    codes: Vec<String>,
    dependencies: Vec<String>,
    environments: Vec<String>,
    min_loudness: String,
}

/// Why an output's filter is refused, in the words that a subscriber would get.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct InvalidFilter(String);

impl InvalidFilter {
    fn new(cause: impl Display) -> Self {
        Self(cause.to_string())
    }
}

impl FilterSettings {
    /// `usual` is the least loudness that the output takes unless `min_loudness` is set.
    pub(crate) fn min_loudness(&self, usual: Loudness) -> Result<Loudness, InvalidFilter> {
        if self.min_loudness.is_empty() {
            return Ok(usual);
        }
        Loudness::parse(&self.min_loudness).map_err(InvalidFilter::new)
    }

    /// The filter for incidents of every loudness.
    pub(crate) fn of_incidents(&self) -> Result<Filter, InvalidFilter> {
        let request = SubscribeRequest {
            incidents: true,
            ..self.request(Loudness::Silent)?
        };
        Filter::new(&request).map_err(InvalidFilter::new)
    }

    fn build(&self, usual: Loudness) -> Result<Filter, InvalidFilter> {
        Filter::new(&self.request(self.min_loudness(usual)?)?).map_err(InvalidFilter::new)
    }

    fn request(&self, loudness: Loudness) -> Result<SubscribeRequest, InvalidFilter> {
        Ok(SubscribeRequest {
            services: self.services.clone(),
            scope: Some(self.scope.clone()).filter(|scope| !scope.is_empty()),
            tiers: enum_numbers::<Tier>(&self.tiers)?,
            categories: enum_numbers::<Category>(&self.categories)?,
            codes: self.codes.clone(),
            dependencies: self.dependencies.clone(),
            environments: self.environments.clone(),
            min_loudness: loudness.into(),
            ..SubscribeRequest::default()
        })
    }
}

fn enum_numbers<T: Named>(names: &[String]) -> Result<Vec<i32>, InvalidFilter> {
    let number = |name: &String| T::parse(name).map(Into::into).map_err(InvalidFilter::new);
    names.iter().map(number).collect()
}
