//! How an existing stream differs from the one that a gateway would create, and what that costs.
//!
//! Before the streams exist, nothing shows the server's own `max_file_store` or its limit on `duplicate_window`, nor on
//! nats-server 2.9 what other streams have reserved.

use faultgate_core::ingest::PAYLOAD_BYTES_MAX;
use serde_json::Value;

use super::layout::Kind;

/// A journal holds two checkpoints' worth of frames, and a large frame is several messages.
const JOURNAL_MESSAGES_MIN: i64 = 50_000;
const NANOS_PER_SECOND: f64 = 1e9;

#[derive(Debug, Default)]
pub(crate) struct Findings {
    /// A gateway refuses the stream, since it would lose data unnoticed or store none.
    pub fatal: Vec<String>,
    /// The lane runs, but these can cost records or stop it later. Each names its way out.
    pub limits: Vec<String>,
    pub harmless: Vec<String>,
}

impl Findings {
    pub(super) fn of(kind: Kind, actual: &Value, wanted: &Value) -> Self {
        let comparison = Comparison { actual, wanted };
        match kind {
            Kind::Input => comparison.of_input(),
            Kind::Journal => comparison.of_journal(),
        }
    }
}

/// What a server's `max_payload` costs, if anything.
pub(super) fn payload_limit(max_payload: usize) -> Option<String> {
    (max_payload < PAYLOAD_BYTES_MAX).then(|| {
        format!(
            "the NATS server has max_payload {max_payload}, so larger records and requests are refused; \
             raise it to 1MB"
        )
    })
}

/// Two configs of one stream.
struct Comparison<'a> {
    actual: &'a Value,
    wanted: &'a Value,
}

impl Comparison<'_> {
    fn of_input(&self) -> Findings {
        let mut fatal = self.differences(&["subjects", "retention"]);
        fatal.extend(self.flag("sealed", "takes no records; delete it"));

        let mut limits = Vec::new();
        limits.extend(self.flag("no_ack", "never confirms a record; turn that off"));
        let refuses = "refuses larger records and requests; raise it to 1MiB";
        limits.extend(self.cap_below("max_msg_size", PAYLOAD_BYTES_MAX as i64, refuses));
        limits.extend(self.short_duplicate_window());

        let mut harmless = self.differences(&["storage", "discard", "max_bytes", "max_age", "num_replicas"]);
        for key in ["max_msgs", "max_msgs_per_subject"] {
            harmless.extend(self.cap_below(key, i64::MAX, "may drop unread records, which the feed reports"));
        }
        Findings {
            fatal,
            limits,
            harmless,
        }
    }

    fn of_journal(&self) -> Findings {
        let mut fatal = self.differences(&["subjects", "retention", "discard", "max_age"]);
        fatal.extend(self.flag("sealed", "takes no frames; delete it"));
        fatal.extend(self.flag("no_ack", "never confirms a frame; turn that off"));
        let drops = "drops frames that are still needed; set it to -1";
        fatal.extend(self.cap_below("max_msgs_per_subject", i64::MAX, drops));

        let mut limits = Vec::new();
        let fills = "cannot be trimmed and will fill; delete it while a gateway runs, which writes a new one";
        limits.extend(self.flag("deny_purge", fills));
        let fills_early = "can fill before it is trimmed; set it to -1";
        limits.extend(self.cap_below("max_msgs", JOURNAL_MESSAGES_MIN, fills_early));

        Findings {
            fatal,
            limits,
            harmless: self.differences(&["storage", "max_bytes", "num_replicas"]),
        }
    }

    /// A list may hold more than is wanted.
    fn differences(&self, keys: &[&str]) -> Vec<String> {
        let differs = |&key: &&str| {
            let is = &self.actual[key];
            let wanted = &self.wanted[key];
            let covers = wanted
                .as_array()
                .zip(is.as_array())
                .is_some_and(|(all, is)| all.iter().all(|one| is.contains(one)));
            (is != wanted && !covers).then(|| format!("stream {} has {key} {is}, not {wanted}", self.name()))
        };
        keys.iter().filter_map(differs).collect()
    }

    fn flag(&self, key: &str, consequence: &str) -> Option<String> {
        (self.actual[key] == true).then(|| self.finding(key, consequence))
    }

    /// To NATS, a cap of zero or less is none.
    fn cap_below(&self, key: &str, enough: i64, consequence: &str) -> Option<String> {
        let cap = self.actual[key].as_i64()?;
        (1..enough).contains(&cap).then(|| self.finding(key, consequence))
    }

    fn short_duplicate_window(&self) -> Option<String> {
        let seconds = |config: &Value| Some(config["duplicate_window"].as_f64()? / NANOS_PER_SECOND);
        let is = seconds(self.actual)?;
        let wanted = seconds(self.wanted)?;
        (is < wanted).then(|| {
            format!(
                "stream {} has a duplicate_window of {is}s, so a later retry may count twice; \
                 raise it to {wanted}s, and with it any limit that the server has on it",
                self.name()
            )
        })
    }

    fn finding(&self, key: &str, consequence: &str) -> String {
        let value = &self.actual[key];
        format!("stream {} has {key} {value}, so it {consequence}", self.name())
    }

    fn name(&self) -> &str {
        self.wanted["name"].as_str().unwrap_or_default()
    }
}
