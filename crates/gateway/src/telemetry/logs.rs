//! Structured logs on standard error, one line for each event, rate-limited for each place that logs.

use std::collections::HashMap;
use std::fmt::{self, Write as _};
use std::io::{IsTerminal, Write as _};
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use parking_lot::Mutex;
use serde_json::Value;
use tracing::callsite::Identifier;
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::time::{FormatTime, SystemTime};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

const BURST: NonZeroU32 = NonZeroU32::new(20).unwrap();
const QUOTA: Quota = Quota::per_second(NonZeroU32::MIN).allow_burst(BURST);
/// How long a count of dropped lines may wait for a later line to carry it.
const REPORT_PERIOD: Duration = Duration::from_secs(10);

/// Sends logs at `level` and above to standard error; those of dependencies, from warnings up.
/// A second call does nothing.
pub(crate) fn init(level: Level, json: bool) {
    let colour = std::io::stderr().is_terminal()
        && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
        && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
    // A closed standard error is no reason to stop serving.
    let write = |line: &str| drop(std::io::stderr().write_all(line.as_bytes()));
    let logs = Logs::new(if json { Format::Json } else { Format::Text { colour } }, write);
    if tracing::subscriber::set_global_default(subscriber(level, logs.clone())).is_ok() {
        // Without the thread, counts are still carried by later lines.
        let _ = std::thread::Builder::new().name("logs".into()).spawn(move || {
            loop {
                std::thread::sleep(REPORT_PERIOD);
                logs.report_dropped();
            }
        });
    }
}

fn subscriber(level: Level, logs: Logs) -> impl Subscriber + Send + Sync {
    let targets = Targets::new()
        .with_default(level.min(Level::WARN))
        .with_target("faultgate", level);
    tracing_subscriber::registry().with(logs).with(targets)
}

#[derive(Clone, Copy)]
enum Format {
    Text { colour: bool },
    Json,
}

#[derive(Clone)]
struct Logs {
    format: Format,
    write: Arc<dyn Fn(&str) + Send + Sync>,
    callsites: Arc<Mutex<HashMap<Identifier, Callsite>>>,
}

struct Callsite {
    metadata: &'static Metadata<'static>,
    limiter: DefaultDirectRateLimiter,
    dropped: u64,
}

impl<S: Subscriber> Layer<S> for Logs {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let Some(dropped) = self.admit(event.metadata()) else {
            return;
        };
        let mut line = Line::default();
        event.record(&mut line);
        if dropped > 0 {
            line.fields.push(("dropped", dropped.into()));
        }
        self.print(event.metadata(), &line);
    }
}

impl Logs {
    fn new(format: Format, write: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self {
            format,
            write: Arc::new(write),
            callsites: Arc::default(),
        }
    }

    /// If the line may be written, how many were dropped before it.
    fn admit(&self, metadata: &'static Metadata<'static>) -> Option<u64> {
        let mut callsites = self.callsites.lock();
        let new = || Callsite {
            metadata,
            limiter: RateLimiter::direct(QUOTA),
            dropped: 0,
        };
        let callsite = callsites.entry(metadata.callsite()).or_insert_with(new);
        if callsite.limiter.check().is_err() {
            callsite.dropped += 1;
            return None;
        }
        Some(std::mem::take(&mut callsite.dropped))
    }

    fn report_dropped(&self) {
        let take = |callsite: &mut Callsite| (callsite.metadata, std::mem::take(&mut callsite.dropped));
        let counts: Vec<_> = self.callsites.lock().values_mut().map(take).collect();
        for (metadata, dropped) in counts.into_iter().filter(|&(_, dropped)| dropped > 0) {
            let fields = vec![("source", metadata.name().into()), ("dropped", dropped.into())];
            self.print(
                metadata,
                &Line {
                    message: "repeated log lines were dropped".into(),
                    fields,
                },
            );
        }
    }

    fn print(&self, metadata: &Metadata<'_>, line: &Line) {
        let mut time = String::new();
        let _ = SystemTime.format_time(&mut Writer::new(&mut time));
        (self.write)(&match self.format {
            Format::Text { colour } => line.text(&time, metadata, colour),
            Format::Json => line.json(&time, metadata),
        });
    }
}

#[derive(Default)]
struct Line {
    message: String,
    fields: Vec<(&'static str, Value)>,
}

impl Line {
    fn text(&self, time: &str, metadata: &Metadata<'_>, colour: bool) -> String {
        let level = *metadata.level();
        let hue = match level {
            Level::ERROR => AnsiColor::Red,
            Level::WARN => AnsiColor::Yellow,
            Level::INFO => AnsiColor::Green,
            _ => AnsiColor::Blue,
        };
        let (dim, hue) = if colour {
            (Style::new().dimmed(), hue.on_default())
        } else {
            Default::default()
        };
        let mut text = format!("{dim}{time}{dim:#} {hue}{level:>5}{hue:#}");
        if !metadata.target().starts_with("faultgate") {
            let _ = write!(text, " {dim}{}:{dim:#}", metadata.target());
        }
        if !self.message.is_empty() {
            let _ = write!(text, " {}", printable(&self.message));
        }
        let bare = |word: &&str| !word.is_empty() && word.chars().all(|c| c.is_ascii_graphic() && !"\"=\\".contains(c));
        for (name, value) in &self.fields {
            let value = value
                .as_str()
                .filter(bare)
                .map_or_else(|| printable(&value.to_string()), String::from);
            let _ = write!(text, " {dim}{name}={dim:#}{value}");
        }
        text + "\n"
    }

    fn json(&self, time: &str, metadata: &Metadata<'_>) -> String {
        let head = [
            ("timestamp", time.into()),
            ("level", metadata.level().as_str().into()),
            ("target", metadata.target().into()),
            ("message", self.message.as_str().into()),
        ];
        let members = head
            .iter()
            .chain(&self.fields)
            .map(|(name, value)| format!("{}:{value}", Value::from(*name)));
        format!("{{{}}}\n", printable(&members.collect::<Vec<_>>().join(",")))
    }

    fn put(&mut self, field: &Field, value: impl Into<Value>) {
        match (field.name(), value.into()) {
            ("message", Value::String(message)) => self.message = message,
            (name, value) => self.fields.push((name, value)),
        }
    }
}

impl Visit for Line {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.put(field, format!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.put(field, value);
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.put(field, value);
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.put(field, value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.put(field, value);
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.put(field, value);
    }
}

/// Writes control characters as JSON escapes, so that no value can forge a line or drive a terminal.
fn printable(text: &str) -> String {
    let mut printable = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\n' => printable.push_str("\\n"),
            c if c.is_control() => printable.push_str(&format!("\\u{:04x}", u32::from(c))),
            c => printable.push(c),
        }
    }
    printable
}

#[cfg(test)]
mod tests {
    use super::*;

    fn logged(format: Format, log: impl FnOnce()) -> Vec<String> {
        let lines = Arc::new(Mutex::new(Vec::new()));
        let sink = lines.clone();
        let logs = Logs::new(format, move |line| sink.lock().push(line.to_owned()));
        tracing::subscriber::with_default(subscriber(Level::INFO, logs.clone()), log);
        logs.report_dropped();
        lines.lock().clone()
    }

    #[test]
    fn a_flood_is_cut_short_and_counted_and_silences_nothing_else() {
        let lines = logged(Format::Json, || {
            (0..1000).for_each(|_| tracing::warn!("flood"));
            tracing::warn!("rare");
        });
        let lines: Vec<Value> = lines.iter().map(|line| serde_json::from_str(line).unwrap()).collect();
        let written = lines.iter().filter(|line| line["message"] == "flood").count() as u64;
        assert!(written < 100);
        assert_eq!(
            written + lines.iter().filter_map(|line| line["dropped"].as_u64()).sum::<u64>(),
            1000
        );
        assert!(lines.iter().any(|line| line["message"] == "rare"));
    }

    #[test]
    fn control_characters_stay_text_and_dependencies_start_at_warnings() {
        let lines = logged(Format::Text { colour: false }, || {
            tracing::info!(target: "async_nats", "connected");
            tracing::info!(lane = "eu", code = %"a\n\x1b[2J\u{9b}", "read {}", "x\ny");
        });
        assert_eq!(lines.len(), 1);
        assert!(
            lines[0].ends_with(" INFO read x\\ny lane=eu code=\"a\\n\\u001b[2J\\u009b\"\n"),
            "{lines:?}"
        );
    }
}
