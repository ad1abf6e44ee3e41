//! The settings of Alertmanager and webhooks. `output` reads the files that they name.

use std::{collections::BTreeMap, path::PathBuf};

use faultgate_core::{feed::Filter, model::units::Span};
use faultgate_proto::{
    Named,
    v1::{Category, Loudness, SubscribeRequest, Tier},
};
use serde::{Deserialize, Serialize};

use super::{Config, LaneName, Secret};
use crate::output::OWN_LABELS;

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
        let (url, url_file, token, token_file, ca_file, labels, filter) = Default::default();
        Self {
            url,
            url_file,
            token,
            token_file,
            ca_file,
            timeout: TIMEOUT,
            refresh: Span(60_000),
            labels,
            filter,
        }
    }
}

impl Alertmanager {
    pub(crate) fn filter(&self) -> Result<Filter, String> {
        self.filter
            .build(Loudness::Notify)
            .map_err(|cause| format!("alertmanager.filter: {cause}"))
    }

    pub(crate) fn labels(&self) -> Result<BTreeMap<String, String>, String> {
        let is_name = |name: &str| {
            name.starts_with(|c: char| c.is_ascii_alphabetic())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        let label = |text: &String| match text.split_once('=').map(|(name, value)| (name.trim(), value.trim())) {
            Some((name, _)) if OWN_LABELS.contains(&name) => Err(format!(
                "alertmanager.labels: the gateway sets {name} itself; choose another name"
            )),
            Some((name, value)) if is_name(name) && !value.is_empty() => Ok((name.into(), value.into())),
            _ => Err(format!(
                "alertmanager.labels: {text:?} is not like \"cluster=eu\"; a name has letters, digits and `_`"
            )),
        };
        self.labels.iter().map(label).collect()
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, expecting = "a table with a name, a url and a secret")]
pub(crate) struct Webhook {
    pub name: String,
    pub url: Secret,
    pub url_file: PathBuf,
    pub secret: Secret,
    pub secret_file: PathBuf,
    pub token: Secret,
    pub token_file: PathBuf,
    pub ca_file: PathBuf,
    pub timeout: Span,
    pub filter: FilterSettings,
}

impl Default for Webhook {
    fn default() -> Self {
        let (name, url, url_file, secret, secret_file, token, token_file, ca_file, filter) = Default::default();
        Self {
            name,
            url,
            url_file,
            secret,
            secret_file,
            token,
            token_file,
            ca_file,
            timeout: TIMEOUT,
            filter,
        }
    }
}

impl Webhook {
    pub(crate) fn filter(&self) -> Result<Filter, String> {
        self.filter
            .build(Loudness::Status)
            .map_err(|cause| format!("webhook {}: filter: {cause}", self.name))
    }

    /// The variable that gives one of its secret settings.
    pub(crate) fn variable(&self, key: &str) -> String {
        format!("FAULTGATE_WEBHOOKS_{}_{key}", self.name)
            .replace('-', "_")
            .to_uppercase()
    }

    pub(super) fn read_variables(&mut self, variable: impl Fn(&str) -> Option<String>) {
        let given = ["url", "secret", "token"].map(|key| variable(&self.variable(key)));
        for (slot, text) in [&mut self.url, &mut self.secret, &mut self.token]
            .into_iter()
            .zip(given)
        {
            if let Some(text) = text.as_deref().map(str::trim).filter(|text| !text.is_empty()) {
                *slot = Secret(text.into());
            }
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
    min_loudness: String,
}

impl FilterSettings {
    fn build(&self, usual: Loudness) -> Result<Filter, String> {
        fn numbers<T: Named>(names: &[String]) -> Result<Vec<i32>, String> {
            names.iter().map(|name| T::parse(name).map(Into::into)).collect()
        }
        let loudness = if self.min_loudness.is_empty() {
            usual
        } else {
            Loudness::parse(&self.min_loudness)?
        };
        Filter::new(&SubscribeRequest {
            services: self.services.clone(),
            scope: Some(self.scope.clone()).filter(|scope| !scope.is_empty()),
            tiers: numbers::<Tier>(&self.tiers)?,
            categories: numbers::<Category>(&self.categories)?,
            codes: self.codes.clone(),
            min_loudness: loudness.into(),
            ..SubscribeRequest::default()
        })
    }
}

impl Config {
    /// The mistakes that show without reading another file.
    pub(super) fn output_mistakes(&self) -> Vec<String> {
        let Self {
            alertmanager,
            webhooks,
            lanes,
            ..
        } = self;
        let mut mistakes = Vec::from_iter(
            alertmanager
                .filter()
                .err()
                .into_iter()
                .chain(alertmanager.labels().err()),
        );
        if !(1000..=3_600_000).contains(&alertmanager.refresh.0) {
            mistakes.push("alertmanager.refresh must be from 1s to 1h".into());
        }
        for (at, webhook) in webhooks.iter().enumerate() {
            if LaneName::try_from(webhook.name.clone()).is_err() {
                let number = at + 1;
                mistakes.push(format!(
                    "webhook {number} needs a name of 1 to 48 lower-case letters, digits, `-` and `_`"
                ));
            } else if webhooks[..at]
                .iter()
                .any(|other| other.variable("") == webhook.variable(""))
            {
                mistakes.push(format!("two webhooks are named {}; rename one", webhook.name));
            } else {
                mistakes.extend(webhook.filter().err());
            }
        }
        let filters = webhooks
            .iter()
            .map(|webhook| &webhook.filter)
            .chain([&alertmanager.filter]);
        for LaneName(lane) in filters
            .flat_map(|filter| &filter.lanes)
            .filter(|lane| !lanes.contains(lane))
        {
            mistakes.push(format!(
                "an output's filter.lanes has {lane}, which is not served; add it to lanes"
            ));
        }
        mistakes
    }
}
