//! Lines about one condition. All start with the same columns.

use std::fmt;

use faultgate_proto::{
    Named, Timestamp,
    v1::{Condition, Feedback, FeedbackKind, Loudness, Notice, NoticeKind, RelayedAction, Suppressed, Tier},
};

use super::{
    numbers::{counted, number, time_until},
    text::{BOLD, CYAN, DIM, GREEN, RED, YELLOW, in_brackets, paint, plain},
};

/// A longer message is cut; `--json` has all of it.
const MESSAGE_CHARS_MAX: usize = 160;

/// A condition that stood when it was asked for.
pub(in crate::cli) fn standing(condition: &Condition, now: Timestamp) -> String {
    let columns = Columns::of(condition, "standing", condition.total);
    format!("{columns}  {}", describe(condition, now))
}

pub(super) fn notice(notice: &Notice, now: Timestamp) -> Option<String> {
    let condition = notice.condition.as_ref()?;
    let event = notice.kind().name();
    let columns = Columns::of(condition, &event, notice.count);
    let text = match notice.kind() {
        NoticeKind::Ended => {
            let reason = condition.end_reason().name().replace('_', " ");
            let by = match condition.dismissed_by.as_str() {
                "" => String::new(),
                name => format!(" by {}", plain(name)),
            };
            // What the gateway raises itself, such as a circuit, counts no failures.
            let after = match condition.total {
                0 => String::new(),
                total => format!(" after {}", counted(total, "failure")),
            };
            format!("{}{by}{after}", paint(BOLD, reason))
        }
        NoticeKind::Repeated => {
            let facts = in_brackets(&facts(condition, now));
            format!("{} in all{facts}", number(condition.total))
        }
        _ => describe(condition, now),
    };
    Some(format!("{columns}  {text}"))
}

pub(super) fn suppressed(entry: &Suppressed) -> String {
    let columns = Columns {
        tier: entry.tier(),
        event: "suppressed",
        count: entry.count,
        service: &entry.service,
        scope: &entry.scope,
        code: &entry.code,
        dependency: &entry.dependency,
        environment: &entry.environment,
    };
    format!("{columns}  {}", paint(DIM, "over the rate limit"))
}

pub(super) fn action(action: &RelayedAction) -> String {
    let columns = Columns {
        tier: action.tier(),
        event: "action",
        count: 0,
        service: &action.service,
        scope: &action.scope,
        code: &action.code,
        ..Columns::default()
    };
    let choice = format!("{} {}", action.action_id, action.value);
    format!("{columns}  {}", plain(choice.trim_end()))
}

/// Suggestions were recorded, or resolved.
pub(super) fn feedback(feedback: &Feedback) -> String {
    let columns = Columns {
        tier: feedback.tier(),
        event: &feedback.kind().name(),
        count: 0,
        service: &feedback.service,
        scope: &feedback.scope,
        code: &feedback.code,
        ..Columns::default()
    };
    let text = match feedback.kind() {
        FeedbackKind::Resolved if feedback.applied_id.is_empty() => {
            counted(feedback.suggestion_ids.len() as u64, "suggestion")
        }
        FeedbackKind::Resolved => format!("by {}", feedback.applied_id),
        _ => feedback.suggestion_ids.join(", "),
    };
    let mut facts = Vec::new();
    if !feedback.stage.is_empty() {
        facts.push(format!("stage {}", plain(&feedback.stage)));
    }
    format!("{columns}  {}{}", plain(&text), in_brackets(&facts))
}

/// The start of a line: `B opened        ×100  checkout acme    UPSTREAM_TIMEOUT on payments-api in production`.
#[derive(Default)]
struct Columns<'a> {
    tier: Tier,
    /// What happened, in one word.
    event: &'a str,
    /// The failures that the line accounts for. Zero is not shown.
    count: u64,
    service: &'a str,
    scope: &'a str,
    code: &'a str,
    dependency: &'a str,
    environment: &'a str,
}

impl<'a> Columns<'a> {
    fn of(condition: &'a Condition, event: &'a str, count: u64) -> Self {
        Self {
            tier: condition.tier(),
            event,
            count,
            service: &condition.service,
            scope: &condition.scope,
            code: &condition.code,
            dependency: &condition.dependency,
            environment: &condition.environment,
        }
    }
}

impl fmt::Display for Columns<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (letter, tier_style) = match self.tier {
            Tier::A => ('A', RED),
            Tier::B => ('B', YELLOW),
            Tier::C => ('C', CYAN),
            Tier::Unspecified => ('?', BOLD),
        };
        let event_style = match self.event {
            "ended" | "resolved" => GREEN,
            _ => tier_style,
        };
        let tier = paint(tier_style, letter);
        let event = paint(event_style, format!("{:<10}", self.event));
        let count = match self.count {
            0 => String::new(),
            count => format!("×{}", number(count)),
        };
        let place = plain(format!("{} {}", self.service, self.scope).trim_end());
        let code = paint(tier_style, plain(self.code));
        write!(f, "{tier} {event} {count:>7}  {place:<16} {code}")?;
        if !self.dependency.is_empty() {
            write!(f, " on {}", plain(self.dependency))?;
        }
        if !self.environment.is_empty() {
            write!(f, " in {}", plain(self.environment))?;
        }
        Ok(())
    }
}

/// The error's own words, and then the facts.
fn describe(condition: &Condition, now: Timestamp) -> String {
    let words = match &condition.sample {
        Some(sample) if sample.message.trim().is_empty() => sample.title.trim(),
        Some(sample) => sample.message.trim(),
        None => "",
    };
    let words = match words.char_indices().nth(MESSAGE_CHARS_MAX) {
        Some((end, _)) => format!("{}…", plain(&words[..end])),
        None => plain(words),
    };
    format!("{words}{}", in_brackets(&facts(condition, now)))
}

fn facts(condition: &Condition, now: Timestamp) -> Vec<String> {
    let mut facts = Vec::new();
    if condition.loudness() == Loudness::Notify {
        facts.push("notify".into());
    }
    if condition.hold {
        facts.push("holds calls".into());
    }
    if let Some(sample) = &condition.sample
        && let Some(fallback) = &sample.fallback
    {
        let fact = format!("{} falls back to {}", fallback.component, fallback.name);
        facts.push(plain(&fact));
    }
    match (condition.attempt, condition.max_attempts) {
        (0, _) => {}
        (attempt, 0) => facts.push(format!("attempt {attempt}")),
        (attempt, most) => facts.push(format!("attempt {attempt} of {most}")),
    }
    if let Some(wait) = time_until(condition.retry_at, now) {
        facts.push(format!("retry in {wait}"));
    }
    if let Some(wait) = time_until(condition.reset_at, now) {
        facts.push(format!("resets in {wait}"));
    }
    for (unit, amount) in &condition.wasted {
        facts.push(format!("{amount} {} wasted", plain(unit)));
    }
    if condition.folded {
        facts.push("many scopes".into());
    }
    if condition.flapping {
        facts.push("flapping".into());
    }
    facts
}
