//! A standing condition as an alert of Alertmanager's v2 API.
//!
//! The label `incident` names the cause and not the incident's id, so that a silence matches when the cause comes
//! back. An alert with neither a dependency nor an environment has no such label: those are all that release f737fdc
//! sends, and one more label would page again during an upgrade.
//!
//! If the operator's own labels set `dependency`, `environment` or `incident`, theirs stays, and a different value
//! of ours goes in a label such as `exported_incident`. When a condition's labels change, the alert with the old
//! ones is resolved as `replaced`.

use std::collections::BTreeMap;

use faultgate_core::{Millis, engine::cause_name, model::text};
use faultgate_proto::{
    Named, Timestamp,
    v1::{Condition, Loudness, StatusLevel, Tier},
};
use reqwest::Url;
use serde::Serialize;

use crate::config::outputs::OWN_LABELS;

/// Pagers and chats cut or refuse longer text.
const ANNOTATION_BYTES_MAX: usize = 1024;

/// An alert's identity.
pub(super) type Labels = BTreeMap<String, String>;

/// The rest of an alert.
#[derive(Clone, Debug)]
pub(super) struct Alert {
    annotations: BTreeMap<&'static str, String>,
    starts_at: Millis,
    ended_at: Option<Millis>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Postable<'a> {
    labels: &'a Labels,
    annotations: &'a BTreeMap<&'static str, String>,
    starts_at: Timestamp,
    ends_at: Timestamp,
    #[serde(rename = "generatorURL", skip_serializing_if = "Option::is_none")]
    generator_url: Option<String>,
}

impl Postable<'_> {
    /// Adds the link that Alertmanager shows as the alert's source: the console, narrowed to its lane and service.
    pub(super) fn linked_to(mut self, console: Option<&Url>) -> Self {
        self.generator_url = console.cloned().map(|mut link| {
            for name in ["lane", "service"] {
                if let Some(value) = self.labels.get(name) {
                    link.query_pairs_mut().append_pair(name, value);
                }
            }
            link.into()
        });
        self
    }
}

/// A condition that comes back has the same again. `extra` are the operator's own, which always stay.
pub(super) fn labels(lane: &str, condition: &Condition, extra: &Labels) -> Labels {
    let severity = match condition.tier() {
        Tier::A if condition.loudness() == Loudness::Notify => "critical",
        Tier::A => "info",
        _ if condition.status() == StatusLevel::Degraded || condition.loudness() == Loudness::Silent => "info",
        _ => "warning",
    };
    // In the order of `OWN_LABELS`.
    let values: [&str; OWN_LABELS.len()] = [
        &condition.code,
        lane,
        &condition.service,
        // A folded condition's scope can widen.
        if condition.folded { "" } else { &condition.scope },
        &condition.category().name(),
        &condition.tier().name().to_uppercase(),
        severity,
        &condition.fingerprint,
        if condition.folded { "true" } else { "" },
    ];
    let mut labels = extra.clone();
    for (name, value) in OWN_LABELS.into_iter().zip(values) {
        if !value.is_empty() {
            labels.insert(name.into(), value.into());
        }
    }
    // An alert with neither of these may have been firing since release f737fdc. Another label would page for it again.
    let incident = if condition.dependency.is_empty() && condition.environment.is_empty() {
        String::new()
    } else {
        cause_name(condition)
    };
    for (name, value) in [
        ("dependency", &condition.dependency),
        ("environment", &condition.environment),
        ("incident", &incident),
    ] {
        match extra.get(name) {
            _ if value.is_empty() => {}
            None => {
                labels.insert(name.into(), value.clone());
            }
            Some(configured) if configured == value => {}
            // Routes may depend on the operator's value, and two conditions must still make two alerts.
            Some(_) => {
                labels.insert(format!("exported_{name}"), value.clone());
            }
        }
    }
    labels
}

/// One line for a pager, such as `orders-db:5432: Connection refused (production)`.
fn summary(condition: &Condition) -> String {
    let sample = condition.sample.as_ref();
    let title = sample.map_or("", |sample| &sample.title);
    let error_type = sample.map_or("", |sample| &sample.error_type);
    // The title of a surge is the same whatever the error.
    let surging = if condition.code == "ERROR_SURGE" {
        error_type
    } else {
        ""
    };
    let mut parts = vec![condition.dependency.as_str(), title, surging];
    parts.retain(|part| !part.is_empty());
    let what = parts.join(": ");
    match condition.environment.as_str() {
        "" => what,
        environment => format!("{what} ({environment})"),
    }
}

impl Alert {
    pub(super) fn of(condition: &Condition) -> Self {
        let message = condition.sample.as_ref().map_or("", |sample| &sample.message);
        let reset_at = condition.reset_at.map(|time| time.to_string());
        let reason = condition.ended_at.map(|_| condition.end_reason().name());
        let annotations = [
            ("summary", &*summary(condition)),
            ("description", message),
            ("action", condition.actions.first().map_or("", |action| &action.label)),
            ("condition", &condition.id),
            ("incident_id", &condition.incident_id),
            ("failures", &condition.total.to_string()),
            ("scope", if condition.folded { &condition.scope } else { "" }),
            ("reset_at", &reset_at.unwrap_or_default()),
            ("end_reason", &reason.unwrap_or_default()),
        ];
        let given = annotations.into_iter().filter(|(_, value)| !value.is_empty());
        Self {
            annotations: given
                .map(|(name, value)| (name, text::prefix(value, ANNOTATION_BYTES_MAX).into()))
                .collect(),
            starts_at: condition.first_seen.map_or(0, |time| time.millis()),
            ended_at: condition.ended_at.map(|time| time.millis()),
        }
    }

    /// The resolution of an alert whose condition goes on under other labels.
    pub(super) fn replaced(condition: &Condition, now: Millis) -> Self {
        let mut alert = Self::of(condition);
        alert.annotations.insert("end_reason", "replaced".into());
        alert.ended_at = Some(now);
        alert
    }

    pub(super) fn is_about(&self, condition: &Condition) -> bool {
        self.annotations.get("condition") == Some(&condition.id)
    }

    pub(super) fn is_resolved(&self) -> bool {
        self.ended_at.is_some()
    }

    /// If it still fires, Alertmanager resolves it by itself at `expiry`, unless it is sent again.
    pub(super) fn postable<'a>(&'a self, labels: &'a Labels, expiry: Millis) -> Postable<'a> {
        Postable {
            labels,
            annotations: &self.annotations,
            starts_at: Timestamp::from_millis(self.starts_at),
            ends_at: Timestamp::from_millis(self.ended_at.unwrap_or(expiry).max(self.starts_at)),
            generator_url: None,
        }
    }
}
