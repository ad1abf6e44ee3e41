//! Reads a Sentry envelope: a line of JSON, then items that each have such a line and a payload.

mod device;
mod event;
#[cfg(test)]
mod tests;
mod transaction;

use faultgate_proto::v1::Record;

pub use self::transaction::OutgoingSpans;
use super::{
    json_value::{Json, Object},
    limits::PAYLOAD_BYTES_MAX,
};
use crate::triage::Triage;

/// What an envelope holds for us.
#[derive(Debug, Default, PartialEq)]
pub struct Envelope {
    /// As 32 hex digits, or empty if the SDK gave none.
    pub event_id: String,
    /// Its event, if that tells of a failure.
    pub record: Option<Record>,
    /// The items that tell of no failure.
    pub ignored: u64,
    /// The errors that the SDK says it dropped before sending.
    pub unsent: u64,
    /// Its spans, which may show that a dependency works again.
    pub spans: OutgoingSpans,
}

/// Why an envelope is refused. Nothing in it counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refused {
    /// It breaks the format in this way.
    #[error("the body is not a Sentry envelope: {0}")]
    Malformed(&'static str),
    /// Its event is larger than Sentry itself allows.
    #[error("the event is over the limit of 1 MiB; send fewer breadcrumbs or local variables")]
    TooLarge,
}

/// Reads a body that is already unpacked. `triage` supplies `{{ default }}` in a fingerprint.
pub fn read(mut body: &[u8], triage: &Triage) -> Result<Envelope, Refused> {
    let event_id = with_object(line(&mut body), "its first line is not a JSON object", event_id)?;
    let mut envelope = Envelope {
        event_id,
        ..Envelope::default()
    };
    let mut has_event = false;
    while !body.trim_ascii_start().is_empty() {
        let (kind, payload) = item(&mut body)?;
        match &*kind {
            "event" if has_event => return Err(Refused::Malformed("it has more than one event")),
            "event" if payload.len() > PAYLOAD_BYTES_MAX => return Err(Refused::TooLarge),
            "event" => with_object(payload, "its event is not a JSON object", |event| {
                has_event = true;
                if envelope.event_id.is_empty() {
                    envelope.event_id = self::event_id(event);
                }
                envelope.record = event::read(event, triage);
                envelope.ignored += u64::from(envelope.record.is_none());
            })?,
            // A broken report must not cost the event beside it.
            "client_report" => envelope.unsent += with_object(payload, "", unsent).unwrap_or(0),
            "transaction" | "span" => {
                envelope.spans.add(payload);
                envelope.ignored += 1;
            }
            _ => envelope.ignored += 1,
        }
    }
    Ok(envelope)
}

/// Takes the next item, as its type and its payload.
fn item<'a>(body: &mut &'a [u8]) -> Result<(String, &'a [u8]), Refused> {
    let (kind, length) = with_object(line(body), "an item's header is not a JSON object", |header| {
        let kind = header.get("type").and_then(Json::string).map(String::from);
        (
            kind,
            header.get("length").map(|length| length.source().parse::<usize>()),
        )
    })?;
    let kind = kind.ok_or(Refused::Malformed("an item has no type"))?;
    let Some(length) = length else {
        return Ok((kind, line(body)));
    };
    let payload = length.ok().and_then(|length| body.split_off(..length));
    let payload = payload.filter(|_| line(body).is_empty());
    let payload = payload.ok_or(Refused::Malformed("an item's length is not that of its payload"))?;
    Ok((kind, payload))
}

/// Takes all up to the next newline, and that too.
fn line<'a>(body: &mut &'a [u8]) -> &'a [u8] {
    let (line, rest) = body.split_at(memchr::memchr(b'\n', body).unwrap_or(body.len()));
    *body = rest.get(1..).unwrap_or_default();
    line
}

fn with_object<T>(json: &[u8], otherwise: &'static str, read: impl FnOnce(&Object<'_>) -> T) -> Result<T, Refused> {
    let json = String::from_utf8_lossy(json);
    let object = Json::parse(&json).and_then(Json::object);
    Ok(read(&object.ok_or(Refused::Malformed(otherwise))?))
}

fn event_id(object: &Object<'_>) -> String {
    let given = object.get("eventid").and_then(Json::string).unwrap_or_default();
    let id = given.replace('-', "").to_ascii_lowercase();
    if id.len() == 32 && id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        id
    } else {
        String::new()
    }
}

fn unsent(report: &Object<'_>) -> u64 {
    let entries = report.get("discardedevents").map(Json::elements).unwrap_or_default();
    let errors = entries.into_iter().filter_map(Json::object).filter_map(|entry| {
        entry.get("category")?.string().filter(|category| category == "error")?;
        entry.get("quantity")?.source().parse::<u32>().ok()
    });
    errors.map(u64::from).sum()
}
