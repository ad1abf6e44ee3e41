//! A standing condition as an alert of Alertmanager's v2 API.

use std::collections::BTreeMap;

use faultgate_core::{Millis, model::text};
use faultgate_proto::{
    Named, Timestamp,
    v1::{Condition, Loudness, StatusLevel, Tier},
};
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
}

/// None of them changes in a condition's life, and one that comes back has the same again.
pub(super) fn labels(lane: &str, condition: &Condition, extra: &Labels) -> Labels {
    let severity = match condition.tier() {
        Tier::A => "critical",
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
    labels
}

impl Alert {
    pub(super) fn of(condition: &Condition) -> Self {
        let sample = condition.sample.as_ref();
        let title = sample.map_or("", |sample| &sample.title);
        let message = sample.map_or("", |sample| &sample.message);
        let reset_at = condition.reset_at.map(|time| time.to_string());
        let reason = condition.ended_at.map(|_| condition.end_reason().name());
        let annotations = [
            ("summary", title),
            ("description", message),
            ("action", condition.actions.first().map_or("", |action| &action.label)),
            ("condition", &condition.id),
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
        }
    }
}
