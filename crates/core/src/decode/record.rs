//! Turns one encoded `Record` into exactly one item.

use faultgate_proto::v1::{Flaw, Outcome, OutcomeKind};

use super::{
    FailureView, Item, repair,
    schema::{self, RECORD_FAILURE, RECORD_FLAW, RECORD_HEARTBEAT, RECORD_OUTCOME, RECORD_QUOTA},
    unusable::{self, Unusable},
    wire::{Fields, Value},
};

pub(super) fn read(record: &[u8], each: &mut impl FnMut(Item<'_>, Flaw)) {
    let (mut kind, mut body, mut marked) = (0, &[][..], Flaw::Unspecified);
    let mut fields = Fields::of(record);
    for field in &mut fields {
        match field {
            (number @ RECORD_FAILURE..=RECORD_HEARTBEAT, Value::Bytes(raw)) => (kind, body) = (number, raw),
            (RECORD_FLAW, Value::Varint(number)) => marked = Flaw::try_from(number as i32).unwrap_or_default(),
            _ => {}
        }
    }
    let flaw = |clean: bool| if clean || marked != Flaw::Unspecified { marked } else { Flaw::InvalidField };
    let unusable = |flaw| Unusable::new(flaw).origin(body);
    match kind {
        _ if fields.broken() => unusable(Flaw::Malformed).report(each),
        RECORD_FAILURE => {
            let mut view = FailureView::default();
            match view.read(body) {
                Flaw::Unspecified => report_failure(&view, marked, each),
                Flaw::InvalidField => {
                    report_failure(&FailureView::of(&repair::repaired(schema::FAILURE, body)), flaw(false), each);
                }
                flaw => unusable(flaw).report(each),
            }
        }
        // An outcome that was cut short may have lost what narrows it.
        _ if is_broken(body) => unusable(Flaw::Malformed).report(each),
        RECORD_OUTCOME => match repair::decode::<Outcome>(schema::OUTCOME, body) {
            (outcome, _) if outcome.kind() == OutcomeKind::Unspecified => {
                unusable(Flaw::Unrecognized).saying(unusable::OUTCOME_WITHOUT_KIND).report(each);
            }
            (outcome, clean) => each(Item::Outcome(outcome), flaw(clean)),
        },
        RECORD_QUOTA => {
            let (quota, clean) = repair::decode(schema::QUOTA, body);
            each(Item::Quota(quota), flaw(clean));
        }
        RECORD_HEARTBEAT => {
            let (heartbeat, clean) = repair::decode(schema::HEARTBEAT, body);
            each(Item::Heartbeat(heartbeat), flaw(clean));
        }
        _ => unusable(if record.is_empty() { Flaw::Empty } else { Flaw::Unrecognized }).report(each),
    }
}

fn report_failure(view: &FailureView<'_>, flaw: Flaw, each: &mut impl FnMut(Item<'_>, Flaw)) {
    match says_nothing(view) {
        Some(flaw) => Unusable::new(flaw).origin(view.raw).report(each),
        None => each(Item::Failure(view), flaw),
    }
}

/// Many exceptions have a type and no message, so any account of what happened is enough.
fn says_nothing(view: &FailureView<'_>) -> Option<Flaw> {
    let said = &view.evidence;
    let texts = [said.code, said.error_type, said.detail, said.log];
    if texts.iter().any(|text| !text.trim_ascii().is_empty())
        || said.http_status != 0
        || view.fallback.is_some()
        || view.has_display_text
    {
        return None;
    }
    unusable::meaningless(said.message)
}

pub(super) fn is_broken(message: &[u8]) -> bool {
    let mut fields = Fields::of(message);
    fields.by_ref().for_each(drop);
    fields.broken()
}
