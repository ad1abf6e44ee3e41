//! The gateway's own log: one line on standard error for each event, written by `tracing-subscriber`.

mod escape;
mod limit;

use std::{io::IsTerminal, time::Duration};

use tracing::{Event, Level, Subscriber};
use tracing_subscriber::{
    filter::{Targets, filter_fn},
    fmt::{self, FmtContext, FormatEvent, MakeWriter, format::Writer},
    layer::{Layer, SubscriberExt},
    registry::LookupSpan,
};

use self::{
    escape::{EscapedFields, EscapedJson},
    limit::{REPORT_TARGET, RateLimit},
};

/// How often the counts of dropped lines are logged.
const REPORT_PERIOD: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
enum Format {
    Text { colour: bool },
    Json,
}

/// Sends logs at `level` and above to standard error; those of libraries, from warnings up.
/// A second call does nothing.
pub(crate) fn init(level: Level, json: bool) {
    let colour = std::io::stderr().is_terminal()
        && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
        && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
    let format = if json { Format::Json } else { Format::Text { colour } };
    let limit = RateLimit::default();
    if tracing::subscriber::set_global_default(subscriber(level, format, limit.clone(), std::io::stderr)).is_err() {
        return;
    }
    let reporter = std::thread::Builder::new().name("logs".into()).spawn(move || {
        loop {
            std::thread::sleep(REPORT_PERIOD);
            limit.report_dropped();
        }
    });
    if let Err(error) = reporter {
        tracing::warn!(%error, "cannot start a thread, so dropped log lines will not be counted");
    }
}

fn subscriber<W>(level: Level, format: Format, limit: RateLimit, writer: W) -> impl Subscriber + Send + Sync
where
    W: for<'a> MakeWriter<'a> + Send + Sync + 'static,
{
    // The layer ignores a failed write: a closed standard error is no reason to stop serving.
    let lines = fmt::layer().with_writer(writer);
    let lines = match format {
        Format::Text { colour } => lines
            .with_ansi(colour)
            .fmt_fields(EscapedFields)
            .event_format(Text)
            .boxed(),
        Format::Json => {
            let flat = lines.json().flatten_event(true);
            let without_spans = flat.with_current_span(false).with_span_list(false);
            without_spans.map_event_format(EscapedJson).boxed()
        }
    };
    let targets = Targets::new()
        .with_default(level.min(Level::WARN))
        .with_target("faultgate", level)
        .with_target(REPORT_TARGET, Level::WARN);
    // The OTLP library logs every failed export, without its cause. Our exporter logs the cause, once.
    let without_repeats = filter_fn(|event| !event.name().starts_with("Export.Failed."));
    tracing_subscriber::registry()
        .with(lines)
        .with(limit)
        .with(without_repeats)
        .with(targets)
}

/// The library's text format, with the target named only if it is not the gateway itself.
struct Text;

impl<S> FormatEvent<S, EscapedFields> for Text
where
    S: Subscriber + for<'a> LookupSpan<'a>,
{
    fn format_event(
        &self,
        context: &FmtContext<'_, S, EscapedFields>,
        writer: Writer<'_>,
        event: &Event<'_>,
    ) -> std::fmt::Result {
        let from_library = !event.metadata().target().starts_with("faultgate");
        fmt::format()
            .with_target(from_library)
            .format_event(context, writer, event)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::Value;

    use super::*;

    fn logged(format: Format, log: impl FnOnce()) -> Vec<String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        let limit = RateLimit::default();
        let writer = Arc::new(file.reopen().unwrap());
        tracing::subscriber::with_default(subscriber(Level::INFO, format, limit.clone(), writer), || {
            log();
            limit.report_dropped();
        });
        let text = std::fs::read_to_string(file.path()).unwrap();
        text.split_inclusive('\n').map(String::from).collect()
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

    #[test]
    fn a_json_line_is_flat_and_holds_no_control_character() {
        let text = "a\n\x1b[2J\u{9b}\u{7f}";
        let lines = logged(Format::Json, || {
            tracing::warn!(target: "faultgate::lanes", code = text, count = 3, "read {text}");
        });
        assert_eq!(lines.len(), 1);
        assert!(!lines[0].trim_end().contains(char::is_control), "{lines:?}");
        let line: Value = serde_json::from_str(&lines[0]).unwrap();
        let expected = serde_json::json!({
            "timestamp": line["timestamp"].as_str().unwrap(),
            "level": "WARN",
            "target": "faultgate::lanes",
            "message": format!("read {text}"),
            "code": text,
            "count": 3,
        });
        assert_eq!(line, expected);
    }
}
