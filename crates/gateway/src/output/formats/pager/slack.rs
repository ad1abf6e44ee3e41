//! The messages of a Slack incoming webhook.

use std::time::Duration;

use faultgate_proto::v1::{EndReason, Tier};
use reqwest::Url;
use serde_json::{Value, json};

use super::{
    ledger::{Change, News},
    summary::{Summary, lane_link},
};
use crate::output::numbers::{counted, number};

/// Slack takes one message a second.
pub(super) const PACE: Duration = Duration::from_secs(1);
/// More news than this becomes one digest.
pub(super) const SINGLY_MAX: usize = 3;
/// A digest counts the rest. Slack takes 50 blocks, but a phone shows fewer.
const DIGEST_NAMES_MAX: usize = 20;

/// The message for one piece of news.
pub(super) fn message(news: &News, lane: &str, console: Option<&Url>) -> Value {
    let summary = &news.summary;
    let mut sections = vec![headline(news)];
    match news.change {
        Change::Loud | Change::Worse => {
            let scopes = summary.scope_count().map(|count| format!("\nScopes: {count}"));
            let services = escape(&summary.service_names());
            sections.push(format!("Services: {services}{}", scopes.unwrap_or_default()));
        }
        Change::Over => sections.push(summary.ending().into()),
        Change::Dropped => {}
    }
    if !summary.error.is_empty() && news.change != Change::Dropped {
        sections.push(format!("```{}```", escape(&summary.error)));
    }
    let link = console.map(|console| summary.link(console, lane));
    sections.push(footer(link, &format!("Incident {} in lane {lane}", summary.id)));
    body(&format!("{}. {}", heading(news), facts(news)), &sections)
}

/// One message for a backlog.
pub(super) fn digest(news: &[News], lane: &str, console: Option<&Url>) -> Value {
    let open = news.iter().filter(|one| one.change <= Change::Worse).count();
    let heading = format!(
        "News of {}: {} open, {} closed",
        counted(news.len() as u64, "incident"),
        number(open as u64),
        number((news.len() - open) as u64),
    );
    let mut sections = vec![format!("*{heading}*")];
    sections.extend(news.iter().take(DIGEST_NAMES_MAX).map(headline));
    if news.len() > DIGEST_NAMES_MAX {
        let rest = number((news.len() - DIGEST_NAMES_MAX) as u64);
        sections.push(format!("And {rest} more, which `faultgate incidents` lists."));
    }
    let link = console.map(|console| lane_link(console, lane));
    sections.push(footer(link, &format!("Lane {lane}")));
    body(&heading, &sections)
}

pub(super) fn test(text: &str, lane: &str, console: Option<&Url>) -> Value {
    let link = console.map(|console| lane_link(console, lane));
    body(text, &[escape(text), footer(link, &format!("Lane {lane}"))])
}

/// `notification` is what a locked phone shows. `verbatim` keeps Slack from making links of host names.
fn body(notification: &str, sections: &[String]) -> Value {
    let block = |text| json!({"type": "section", "text": {"type": "mrkdwn", "text": text, "verbatim": true}});
    json!({
        "text": escape(notification),
        "blocks": sections.iter().map(block).collect::<Vec<_>>(),
        "mrkdwn": false,
        "unfurl_links": false,
        "unfurl_media": false,
    })
}

fn headline(news: &News) -> String {
    // An asterisk would end the bold type.
    format!("*{}*\n{}", escape(&heading(news)).replace('*', "∗"), facts(news))
}

fn heading(News { change, summary }: &News) -> String {
    let label = match (change, summary.tier) {
        (Change::Loud, Tier::A) => "🔴 Blocked",
        (Change::Loud, _) => "🔴 Failing",
        (Change::Worse, _) => "🔺 Worse",
        (Change::Over, _) if has_recovered(summary) => "✅ Recovered",
        (Change::Over, _) => "⚪ Ended",
        (Change::Dropped, _) => "⚪ No longer followed",
    };
    match summary.what().as_str() {
        "" => format!("{label}: incident {}", summary.id),
        what => format!("{label}: {what}"),
    }
}

fn facts(News { change, summary }: &News) -> String {
    if *change == Change::Dropped {
        return "It may go on, but this webhook's filter no longer takes it, or the gateway no longer has it.".into();
    }
    let is_pausing = summary.is_quiet && summary.ended_at.is_none();
    let pause = if is_pausing { " It is quiet for now." } else { "" };
    format!("{}, {}.{pause}", summary.extent(), summary.when())
}

fn has_recovered(summary: &Summary) -> bool {
    matches!(summary.end_reason, EndReason::Recovered | EndReason::Reconnected)
}

fn footer(link: Option<Url>, origin: &str) -> String {
    match link {
        Some(link) => format!("<{}|Open the console> · {origin}", escape(link.as_str())),
        None => origin.into(),
    }
}

/// The three characters that Slack reads as markup for links and mentions.
fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
