//! Reads a Sentry envelope: a line of JSON, then items that each have such a line and a payload.
//!
//! [`trim`] drops the payloads that nothing reads. [`read`] hands the others to `event` and `logs`, which make failures
//! of them. [`Twins`] then takes out a line that came both ways.

mod chain;
mod device;
mod envelope;
mod event;
mod fields;
mod framing;
mod grouping;
mod logs;
mod template;
#[cfg(test)]
mod tests;
mod transaction;
mod trim;
mod twins;

use self::framing::{item, line, with_object};
pub use self::{
    envelope::{Envelope, Refused},
    transaction::OutgoingSpans,
    trim::trim,
    twins::Twins,
};
use super::{
    json_value::{Json, Object},
    limits::{PAYLOAD_BYTES_MAX, RECORDS_MAX},
};
use crate::triage::Triage;

/// The DSN in an envelope's first line. An SDK that sends through a tunnel puts it nowhere else.
pub fn dsn(first_line: &[u8]) -> Option<String> {
    with_object(first_line, "", |header| Some(header.get("dsn")?.string()?.into())).ok()?
}

/// The envelope for an event that came without one, as old SDKs send it.
pub fn wrap(event: &[u8]) -> Vec<u8> {
    let head = format!("{{}}\n{{\"type\":\"event\",\"length\":{}}}\n", event.len());
    [head.as_bytes(), event].concat()
}

/// Reads a body that is already unpacked. `triage` supplies the shapes that failures are grouped by.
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
            "log" => read_logs(payload, triage, &mut envelope)?,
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

/// A broken batch of logs is ignored, so that it does not cost an event beside it.
fn read_logs(payload: &[u8], triage: &Triage, envelope: &mut Envelope) -> Result<(), Refused> {
    let read = with_object(payload, "", |batch| {
        for line in batch.get("items").into_iter().flat_map(Json::elements) {
            match line.object().and_then(|line| logs::read(&line, triage)) {
                Some(_) if envelope.logs.len() == RECORDS_MAX => return Err(Refused::TooManyLogs),
                Some(record) => envelope.logs.push(record),
                None => envelope.ignored += 1,
            }
        }
        Ok(())
    });
    envelope.ignored += u64::from(read.is_err());
    read.unwrap_or(Ok(()))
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
