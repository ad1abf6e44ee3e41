//! Turns the feed into lines for a terminal. Whatever came over the wire goes through [`plain`].

use std::{
    fmt::Display,
    io::{self, Write},
};

use anstyle::{AnsiColor, Style};
use faultgate_proto::{
    Named, Timestamp,
    v1::{
        Condition, Notice, NoticeKind, RelayedAction, Status, StatusLevel, SubscribeResponse, Suppressed, Tier, Totals,
        Trouble, subscribe_response::Event,
    },
};

pub(super) const BOLD: Style = Style::new().bold();
pub(super) const DIM: Style = Style::new().dimmed();
const RED: Style = AnsiColor::Red.on_default().bold();
const YELLOW: Style = AnsiColor::Yellow.on_default();
const CYAN: Style = AnsiColor::Cyan.on_default();
const GREEN: Style = AnsiColor::Green.on_default();
const MAGENTA: Style = AnsiColor::Magenta.on_default();

/// A longer message is cut; `--json` has all of it.
const MESSAGE_CHARS_MAX: usize = 160;

/// Why a command stops early.
#[derive(Debug)]
pub(super) enum Stop {
    /// Whoever read the output has had enough, which is no error.
    PipeClosed,
    Failed(String),
}

impl From<String> for Stop {
    fn from(message: String) -> Self {
        Self::Failed(message)
    }
}

/// A command's result, as `main` wants it.
pub(super) fn finish(result: Result<(), Stop>) -> Result<(), String> {
    match result {
        Ok(()) | Err(Stop::PipeClosed) => Ok(()),
        Err(Stop::Failed(message)) => Err(message),
    }
}

/// Writes a line to standard output, in colour only where that is wanted.
pub(super) fn print(line: impl Display) -> Result<(), Stop> {
    written(anstream::stdout().write_all(format!("{line}\n").as_bytes()))
}

pub(super) fn print_json(value: &impl serde::Serialize) -> Result<(), Stop> {
    written(writeln!(io::stdout(), "{}", json(value)?))
}

pub(super) fn json(value: &impl serde::Serialize) -> Result<String, String> {
    let json = serde_json::to_string(value)
        .map_err(|error| format!("cannot write the answer as JSON: {error}; the gateway may be a newer release"))?;
    // serde escapes only ASCII controls. The rest can occur only inside strings, where an escape means the same.
    Ok(escape(&json, |c| format!("\\u{:04x}", u32::from(c))))
}

/// Writes a remark to standard error, apart from the output proper.
pub(super) fn remark(line: impl Display) {
    let _ = writeln!(anstream::stderr(), "{}", paint(DIM, line));
}

fn written(result: io::Result<()>) -> Result<(), Stop> {
    result.map_err(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => Stop::PipeClosed,
        _ => Stop::Failed(format!("cannot write to standard output: {error}")),
    })
}

/// `text` on one line, with nothing in it that a terminal would obey.
pub(super) fn plain(text: &str) -> String {
    escape(text, |c| c.escape_default().to_string())
}

fn escape(text: &str, spell: impl Fn(char) -> String) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        let reorders =
            matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if c.is_control() || reorders {
            escaped.push_str(&spell(c))
        } else {
            escaped.push(c)
        }
    }
    escaped
}

pub(super) fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

/// `12,345`.
pub(super) fn number(number: u64) -> String {
    match number / 1000 {
        0 => number.to_string(),
        thousands => format!("{},{:03}", self::number(thousands), number % 1000),
    }
}

/// `1 record`, `2 records`.
pub(super) fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", number(count), if count == 1 { "" } else { "s" })
}

/// The failures that an event accounts for.
pub(super) fn failures(response: &SubscribeResponse) -> u64 {
    let Some(Event::Update(update)) = &response.event else {
        return 0;
    };
    let counts = update.notices.iter().map(|notice| notice.count);
    counts
        .chain(update.suppressed.iter().map(|entry| entry.count))
        .fold(0, u64::saturating_add)
}

/// Prints a subscription, and remembers enough to leave out what has not changed.
#[derive(Default)]
pub(super) struct Feed {
    json: bool,
    status: Option<String>,
    health: Vec<String>,
}

impl Feed {
    pub(super) fn new(json: bool) -> Self {
        Self {
            json,
            ..Self::default()
        }
    }

    pub(super) fn print(&mut self, response: &SubscribeResponse) -> Result<(), Stop> {
        if self.json {
            return print_json(response);
        }
        let seconds = response.time.unwrap_or_default().millis() / 1000;
        let clock = paint(
            DIM,
            format!(
                "{:02}:{:02}:{:02}",
                seconds / 3600 % 24,
                seconds / 60 % 60,
                seconds % 60
            ),
        );
        self.lines(response)
            .iter()
            .try_for_each(|line| print(format_args!("{clock} {line}")))
    }

    fn lines(&mut self, response: &SubscribeResponse) -> Vec<String> {
        let now = response.time.unwrap_or_default();
        let mut lines = Vec::new();
        match &response.event {
            Some(Event::Snapshot(snapshot)) => {
                lines.extend(snapshot.conditions.iter().map(|condition| standing(condition, now)));
                lines.extend(self.status_change(snapshot.status.as_ref(), now));
            }
            Some(Event::Update(update)) => {
                lines.extend(update.notices.iter().filter_map(|entry| notice(entry, now)));
                lines.extend(update.suppressed.iter().map(suppressed));
                lines.extend(update.actions.iter().map(action));
                lines.extend(update.feedback.iter().map(super::report::feedback));
                lines.extend(self.status_change(update.status.as_ref(), now));
            }
            Some(Event::Heartbeat(beat)) => {
                let mut health: Vec<_> = beat.troubles.iter().map(trouble).collect();
                if health.is_empty() && (beat.stale || beat.behind) {
                    let text = if beat.stale {
                        "this feed may be out of date"
                    } else {
                        "working through a backlog"
                    };
                    health.push(aside(MAGENTA, "gateway", text));
                }
                lines.extend(health.iter().filter(|line| !self.health.contains(line)).cloned());
                if health.is_empty() && !self.health.is_empty() {
                    lines.push(aside(GREEN, "gateway", "healthy again"));
                }
                self.health = health;
            }
            Some(Event::Gap(gap)) => {
                let lost = Some(gap.lost_messages).filter(|&lost| lost > 0);
                let lost = lost
                    .map(|lost| format!(" ({} lost)", counted(lost, "message")))
                    .unwrap_or_default();
                lines.push(aside(
                    MAGENTA,
                    "gap",
                    format!("{}: {}{lost}", gap.reason().name(), plain(&gap.message)),
                ));
            }
            None => {}
        }
        lines
    }

    fn status_change(&mut self, new: Option<&Status>, now: Timestamp) -> Option<String> {
        let line = aside(BOLD, "status", status(new?, now));
        (self.status.replace(line.clone()).as_ref() != Some(&line)).then_some(line)
    }
}

pub(super) fn status(status: &Status, now: Timestamp) -> String {
    let style = match status.level() {
        StatusLevel::Ok => GREEN,
        StatusLevel::Blocked | StatusLevel::Paused => RED,
        _ => YELLOW,
    };
    let causes = Some(plain(&status.code)).filter(|code| !code.is_empty());
    let causes = causes
        .into_iter()
        .chain(wait(status.resume_at, now).map(|wait| format!("resumes in {wait}")));
    format!("{}{}", paint(style, status.level().name()), brackets(causes.collect()))
}

pub(super) fn standing(condition: &Condition, now: Timestamp) -> String {
    let head = head(
        condition.tier(),
        "standing",
        condition.total,
        &condition.service,
        &condition.scope,
        &condition.code,
    );
    format!("{head}  {}", describe(condition, now))
}

pub(super) fn trouble(trouble: &Trouble) -> String {
    aside(
        MAGENTA,
        "gateway",
        format!("{}: {}", trouble.kind().name(), plain(&trouble.message)),
    )
}

/// Two lines: what was counted, and the recovery rate.
pub(super) fn totals(totals: &Totals) -> [String; 2] {
    let &Totals {
        failures,
        suppressed,
        flawed,
        fallbacks,
        recovered,
        gave_up,
        abandoned,
    } = totals;
    let counts = format!(
        "{}, {} suppressed, {} flawed, {}",
        counted(failures, "failure"),
        number(suppressed),
        number(flawed),
        counted(fallbacks, "fallback")
    );
    let recovery = match recovered.saturating_add(gave_up).saturating_add(abandoned) {
        0 => "no recovery rate yet, as no operation has ended".into(),
        ended => format!(
            "recovery rate {:.1}% ({} recovered, {} gave up, {} abandoned)",
            100.0 * recovered as f64 / ended as f64,
            number(recovered),
            number(gave_up),
            number(abandoned)
        ),
    };
    [counts, recovery]
}

fn notice(notice: &Notice, now: Timestamp) -> Option<String> {
    let condition = notice.condition.as_ref()?;
    let Condition {
        service,
        scope,
        code,
        total,
        ..
    } = condition;
    let head = head(
        condition.tier(),
        &notice.kind().name(),
        notice.count,
        service,
        scope,
        code,
    );
    let text = match notice.kind() {
        NoticeKind::Ended => {
            let reason = condition.end_reason().name().replace('_', " ");
            format!("{} after {}", paint(BOLD, reason), counted(*total, "failure"))
        }
        NoticeKind::Repeated => format!("{} in all{}", number(*total), brackets(facts(condition, now))),
        _ => describe(condition, now),
    };
    Some(format!("{head}  {text}"))
}

fn suppressed(entry: &Suppressed) -> String {
    let head = head(
        entry.tier(),
        "suppressed",
        entry.count,
        &entry.service,
        &entry.scope,
        &entry.code,
    );
    format!("{head}  {}", paint(DIM, "over the rate limit"))
}

fn action(action: &RelayedAction) -> String {
    let head = head(action.tier(), "action", 0, &action.service, &action.scope, &action.code);
    format!(
        "{head}  {}",
        plain(format!("{} {}", action.action_id, action.value).trim_end())
    )
}

/// The columns that every line about a condition starts with.
pub(super) fn head(tier: Tier, what: &str, count: u64, service: &str, scope: &str, code: &str) -> String {
    let (letter, style) = match tier {
        Tier::A => ('A', RED),
        Tier::B => ('B', YELLOW),
        Tier::C => ('C', CYAN),
        Tier::Unspecified => ('?', BOLD),
    };
    let count = if count == 0 {
        String::new()
    } else {
        format!("×{}", number(count))
    };
    let place = plain(format!("{service} {scope}").trim_end());
    let what = paint(
        if matches!(what, "ended" | "resolved") {
            GREEN
        } else {
            style
        },
        format!("{what:<10}"),
    );
    format!(
        "{} {what} {count:>7}  {place:<16} {}",
        paint(style, letter),
        paint(style, plain(code))
    )
}

/// A line that is about no one condition.
fn aside(style: Style, what: &str, text: impl Display) -> String {
    format!("  {} {text}", paint(style, format!("{what:<10}")))
}

fn describe(condition: &Condition, now: Timestamp) -> String {
    let words = condition
        .sample
        .iter()
        .flat_map(|sample| [&sample.message, &sample.title]);
    let words = words
        .map(|words| words.trim())
        .find(|words| !words.is_empty())
        .unwrap_or_default();
    let words = match words.char_indices().nth(MESSAGE_CHARS_MAX) {
        Some((end, _)) => format!("{}…", plain(&words[..end])),
        None => plain(words),
    };
    format!("{words}{}", brackets(facts(condition, now)))
}

fn facts(condition: &Condition, now: Timestamp) -> Vec<String> {
    let mut facts = Vec::new();
    if let Some(fallback) = condition.sample.as_ref().and_then(|sample| sample.fallback.as_ref()) {
        facts.push(plain(&format!(
            "{} falls back to {}",
            fallback.component, fallback.name
        )));
    }
    match (condition.attempt, condition.max_attempts) {
        (0, _) => {}
        (attempt, 0) => facts.push(format!("attempt {attempt}")),
        (attempt, most) => facts.push(format!("attempt {attempt} of {most}")),
    }
    facts.extend(wait(condition.retry_at, now).map(|wait| format!("retry in {wait}")));
    facts.extend(wait(condition.reset_at, now).map(|wait| format!("resets in {wait}")));
    facts.extend(
        condition
            .wasted
            .iter()
            .map(|(unit, amount)| format!("{amount} {} wasted", plain(unit))),
    );
    facts.extend(condition.folded.then(|| "many scopes".into()));
    facts.extend(condition.flapping.then(|| "flapping".into()));
    facts
}

fn brackets(facts: Vec<String>) -> String {
    if facts.is_empty() {
        String::new()
    } else {
        paint(DIM, format!(" ({})", facts.join(", ")))
    }
}

/// Roughly how long it is until `time`, unless that has passed.
fn wait(time: Option<Timestamp>, now: Timestamp) -> Option<String> {
    Some(match time?.millis().saturating_sub(now.millis()).div_ceil(1000) {
        0 => return None,
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7200 => format!("{}m", (seconds + 30) / 60),
        seconds @ ..172_800 => format!("{}h", (seconds + 1800) / 3600),
        seconds => format!("{}d", (seconds + 43_200) / 86_400),
    })
}

#[cfg(test)]
mod tests {
    use faultgate_proto::v1::{Failure, FeedHeartbeat, Update};

    use super::*;

    fn lines(feed: &mut Feed, event: Event) -> Vec<String> {
        let lines = feed.lines(&SubscribeResponse {
            event: Some(event),
            ..SubscribeResponse::default()
        });
        lines
            .iter()
            .map(|line| anstream::adapter::strip_str(line).to_string())
            .collect()
    }

    #[test]
    fn a_producers_text_stays_text_on_one_line() {
        let sample = Failure {
            message: "one\ntwo \x1b[2J\u{9b}\u{202e}é".into(),
            ..Failure::default()
        };
        let (service, code) = ("shop".into(), "X\r".into());
        let condition = Condition {
            service,
            code,
            tier: Tier::C.into(),
            sample: Some(sample),
            ..Condition::default()
        };
        let notice = Notice {
            kind: NoticeKind::Opened.into(),
            count: 12_005,
            condition: Some(condition),
            ..Notice::default()
        };
        assert_eq!(
            lines(
                &mut Feed::default(),
                Event::Update(Update {
                    notices: vec![notice],
                    ..Update::default()
                })
            ),
            [r"C opened     ×12,005  shop             X\r  one\ntwo \u{1b}[2J\u{9b}\u{202e}é"]
        );
    }

    #[test]
    fn troubles_are_shown_only_when_they_change() {
        let mut feed = Feed::default();
        let mut beat = |stale| {
            lines(
                &mut feed,
                Event::Heartbeat(FeedHeartbeat {
                    stale,
                    ..FeedHeartbeat::default()
                }),
            )
        };
        assert_eq!(
            [false, true, true, false, false].map(|stale| beat(stale).len()),
            [0, 1, 0, 1, 0]
        );
    }
}
