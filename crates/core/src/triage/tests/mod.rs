mod accuracy;
mod blocking;
mod catalog;
mod dependency;
mod excerpt;
mod fingerprint;
mod judge;
mod notations;
mod reading;
mod redact;

use faultgate_proto::v1::{Category, Severity};

use super::{Evidence, Triage, Verdict};

fn configured(config: &str) -> Triage {
    Triage::new(&toml::from_str(config).unwrap()).unwrap()
}

fn said(message: &str) -> Evidence<'_> {
    Evidence {
        message,
        ..Evidence::default()
    }
}

fn tier(verdict: &Verdict<'_>) -> &'static str {
    match (verdict.category, verdict.retryable, verdict.severity) {
        (Category::Usage | Category::Auth | Category::System, false, Severity::Critical) => "A",
        (Category::Network | Category::System, true, _) => "B",
        _ => "C",
    }
}
