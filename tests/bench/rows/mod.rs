//! The measurements and their targets, by the names that choose them.

mod caps;
mod fairness;
mod fan_out;
mod fleet;
mod idle;
mod incidents;
mod latency;
mod long_texts;
mod mix;
mod storms;

use crate::backlog::{self, Comparison};

pub(crate) const NAMES: [&str; 20] = [
    "mix",
    "storm",
    "live",
    "single",
    "raw",
    "scopes",
    "trace",
    "trace-distinct",
    "trace-64k",
    "minified",
    "trace-scopes",
    "scale",
    "incidents",
    "latency",
    "fair-traces",
    "fair-services",
    "subscribers",
    "idle",
    "caps",
    "fleet",
];

#[derive(Default)]
pub(crate) struct Run {
    standard: Option<Comparison>,
}

impl Run {
    pub(crate) async fn measure(&mut self, name: &str) {
        match name {
            "mix" => mix::measure().await,
            "storm" => storms::batched(self.standard().await).await,
            "live" => storms::live().await,
            "single" => storms::single().await,
            "raw" => storms::raw_text().await,
            "scopes" => storms::new_scopes().await,
            "trace" => long_texts::repeating().await,
            "trace-distinct" => long_texts::distinct().await,
            "trace-64k" => long_texts::huge().await,
            "minified" => long_texts::minified().await,
            "trace-scopes" => long_texts::new_scopes().await,
            "scale" => storms::scale(self.standard().await).await,
            "incidents" => incidents::measure().await,
            "latency" => latency::measure().await,
            "fair-traces" => fairness::beside_traces().await,
            "fair-services" => fairness::beside_services().await,
            "subscribers" => fan_out::measure().await,
            "idle" => idle::measure().await,
            "caps" => caps::measure().await,
            "fleet" => fleet::measure().await,
            _ => unreachable!("{name} is not in NAMES"),
        }
    }

    /// Two rows need it, and it is measured once.
    async fn standard(&mut self) -> Comparison {
        match self.standard {
            Some(standard) => standard,
            None => *self.standard.insert(backlog::compare(storms::STORM).await),
        }
    }
}
