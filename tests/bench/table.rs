//! Prints the results as Markdown, each line as soon as it is known.

use std::sync::Mutex;

/// How often a measurement is repeated for its median.
pub(crate) const ROUNDS: usize = 3;

/// The lines so far that missed their targets.
static MISSED: Mutex<Vec<String>> = Mutex::new(Vec::new());

pub(crate) enum Target {
    AtMost(f64),
    AtLeast(f64),
    /// The figure is given for comparison.
    None,
}

pub(crate) fn header() {
    println!("| Work | Measured | Result | Target | Verdict |\n|---|---|---|---|---|");
}

pub(crate) fn line(work: &str, measured: &str, result: f64, unit: &str, target: Target) {
    let (target, met) = match target {
        Target::AtMost(limit) => (format!("≤ {limit}{unit}"), Some(result <= limit)),
        Target::AtLeast(limit) => (format!("≥ {limit}{unit}"), Some(result >= limit)),
        Target::None => (String::new(), None),
    };
    let result = format!("{}{unit}", figure(result));
    let verdict = match met {
        Some(true) => "met",
        Some(false) => {
            MISSED
                .lock()
                .unwrap()
                .push(format!("{work}: {result}, and the target is {target}"));
            "**missed**"
        }
        None => "",
    };
    println!("| {work} | {measured} | {result} | {target} | {verdict} |");
}

/// Each target that a line has missed, with its result.
pub(crate) fn missed() -> Vec<String> {
    MISSED.lock().unwrap().clone()
}

/// Three significant digits, or the whole number.
pub(crate) fn figure(value: f64) -> String {
    let decimals = (2.0 - value.abs().log10().floor()).clamp(0.0, 3.0) as usize;
    format!("{value:.decimals$}")
}

pub(crate) fn micros(seconds: f64) -> String {
    format!("{} µs", figure(seconds * 1e6))
}

pub(crate) fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    percentile(values, 50)
}

/// By nearest rank.
pub(crate) fn percentile(values: impl IntoIterator<Item = f64>, percent: usize) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[(values.len() * percent).div_ceil(100) - 1]
}
