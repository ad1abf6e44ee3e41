//! Turns one encoded `Record` into an item, or into the flaw that says why it cannot be used.

use std::borrow::Cow;

use faultgate_proto::v1::{Calls, Flaw, Heartbeat, Outcome, OutcomeKind};
use prost::Message;

use super::{
    conventions::Conventions,
    item::Item,
    limits::{CALLS_MAX, INTERVAL_SECONDS_MAX},
    log_line::LogLine,
    reach::{self, Body, ServiceFrom},
    repair,
    schema::{
        self, RECORD_CALLS, RECORD_FAILURE, RECORD_FLAW, RECORD_HEARTBEAT, RECORD_OUTCOME, RECORD_QUOTA, RECORD_SEALED,
    },
    unusable::{self, Unusable},
    view::FailureView,
    wire::{self, Fields, Value, is_broken},
};

/// A `Record`, taken apart.
struct Parts<'a> {
    /// The number of the field that says its kind, or zero.
    kind: u32,
    body: Cow<'a, [u8]>,
    /// The flaw that another gateway found in it.
    marked: Flaw,
    /// The number of a field that this release does not know.
    unknown: Option<u32>,
    /// The record that is to be read in its place.
    sealed: Option<&'a [u8]>,
    /// Its fields cannot all be framed.
    is_broken: bool,
    service_from: ServiceFrom,
}

pub(super) fn read(record: &[u8], service_from: ServiceFrom, each: &mut impl FnMut(Item<'_>, Flaw)) {
    let mut parts = Parts::of(record, service_from);
    // Only one seal is opened, so that nesting them cannot make work.
    if let Some(sealed) = parts.sealed.filter(|_| !parts.is_broken) {
        parts = Parts::of(sealed, service_from);
    }
    let unusable = match parts.kind {
        _ if parts.is_broken => Some(Unusable::new(Flaw::Malformed)),
        RECORD_FAILURE => parts.failure(each),
        // An outcome that was cut short may have lost what narrows it.
        _ if is_broken(&parts.body) => Some(Unusable::new(Flaw::Malformed)),
        RECORD_OUTCOME => parts.outcome(each),
        RECORD_QUOTA => parts.quota(each),
        RECORD_HEARTBEAT => parts.heartbeat(each),
        RECORD_CALLS => parts.calls(each),
        _ if record.is_empty() => Some(Unusable::new(Flaw::Empty)),
        _ => Some(Unusable::new(Flaw::Unrecognized)),
    };
    if let Some(unusable) = unusable {
        unusable.origin(&parts.body).report(each);
    }
}

impl<'a> Parts<'a> {
    #[inline(always)]
    fn of(record: &'a [u8], service_from: ServiceFrom) -> Self {
        let mut parts = Self {
            kind: 0,
            body: Cow::default(),
            marked: Flaw::Unspecified,
            unknown: None,
            sealed: None,
            is_broken: false,
            service_from,
        };
        let mut fields = Fields::of(record);
        for field in &mut fields {
            match field {
                // Protobuf merges a message that comes in pieces, and the first may hold the scope.
                (number, Value::Bytes(raw)) if number == parts.kind => parts.body.to_mut().extend_from_slice(raw),
                (number @ RECORD_FAILURE..=RECORD_CALLS, Value::Bytes(raw)) => {
                    parts.kind = number;
                    parts.body = raw.into();
                }
                (RECORD_SEALED, Value::Bytes(raw)) => parts.sealed = Some(raw),
                (RECORD_FLAW, Value::Varint(number)) => {
                    parts.marked = Flaw::try_from(number as i32).unwrap_or_default()
                }
                (number, _) => parts.unknown = Some(number),
            }
        }
        parts.is_broken = fields.broken();
        parts
    }
}

/// Each method that takes `each` gives it the record, or returns why it cannot be used.
impl Parts<'_> {
    fn failure(&self, each: &mut impl FnMut(Item<'_>, Flaw)) -> Option<Unusable> {
        let mut view = FailureView::default();
        match view.read(&self.body) {
            Flaw::Unspecified if self.has_readable_origin(&view) && has_readable_target(&view) => {
                report_failure(&view, self.marked, each)
            }
            Flaw::Unspecified | Flaw::InvalidField => {
                let narrowed = reach::narrowed_failure(&self.body, self.service_from).encode_to_vec();
                report_failure(&FailureView::of(&narrowed), self.flaw(false), each);
            }
            flaw => return Some(Unusable::new(flaw)),
        }
        None
    }

    fn has_readable_origin(&self, view: &FailureView<'_>) -> bool {
        match self.service_from {
            // This is the hot path, which can do without a second pass over the fields.
            ServiceFrom::Sender => reach::is_readable_scope(view.scope),
            ServiceFrom::Record => self
                .body(schema::failure())
                .unreadable_origin(self.service_from)
                .is_none(),
        }
    }

    fn outcome(&self, each: &mut impl FnMut(Item<'_>, Flaw)) -> Option<Unusable> {
        let body = self.body(schema::of_kind(RECORD_OUTCOME));
        let (outcome, clean) = repair::decode::<Outcome>(body.schema, body.bytes);
        if outcome.kind() == OutcomeKind::Unspecified {
            return Some(Unusable::new(Flaw::Unrecognized).saying(unusable::OUTCOME_WITHOUT_KIND));
        }
        if let Some(field) = body
            .unreadable_origin(self.service_from)
            .or_else(|| body.unreadable(&reach::NARROWING))
        {
            return Some(Unusable::unreadable("an outcome", field));
        }
        if let Some(number) = body.unknown_number().or(self.unknown).filter(|_| !body.is_narrowed()) {
            return Some(Unusable::doubtful_outcome(&format!(
                "the unknown field number {number}"
            )));
        }
        each(Item::Outcome(outcome), self.flaw(clean));
        None
    }

    fn quota(&self, each: &mut impl FnMut(Item<'_>, Flaw)) -> Option<Unusable> {
        let body = self.body(schema::of_kind(RECORD_QUOTA));
        let unreadable = body
            .unreadable_origin(self.service_from)
            .or_else(|| body.unreadable(&[reach::QUOTA_NAME]));
        if let Some(field) = unreadable.or_else(|| body.unreadable(&reach::QUOTA_AMOUNTS)) {
            return Some(Unusable::unreadable("a quota", field));
        }
        let (quota, clean) = repair::decode(body.schema, body.bytes);
        each(Item::Quota(quota), self.flaw(clean));
        None
    }

    /// Calls end conditions, so those that are in any doubt are no evidence at all.
    fn calls(&self, each: &mut impl FnMut(Item<'_>, Flaw)) -> Option<Unusable> {
        let body = self.body(schema::of_kind(RECORD_CALLS));
        let unreadable = body.unreadable_origin(self.service_from);
        if let Some(field) = unreadable.or_else(|| body.unreadable(&reach::CALLS_TARGET)) {
            return Some(Unusable::unreadable("a record of calls", field));
        }
        if !body.has(reach::CALLS_DEPENDENCY) {
            return Some(Unusable::new(Flaw::Unrecognized).saying(unusable::CALLS_WITHOUT_DEPENDENCY));
        }
        if let Some(field) = body.unreadable(&reach::CALLS_COUNTS) {
            return Some(Unusable::wrong_count(field));
        }
        let (calls, clean) = repair::decode::<Calls>(body.schema, body.bytes);
        for (field, count) in [("ok", calls.ok), ("failed", calls.failed)] {
            if count > CALLS_MAX {
                return Some(Unusable::wrong_count(field));
            }
        }
        each(Item::Calls(calls), self.flaw(clean));
        None
    }

    fn heartbeat(&self, each: &mut impl FnMut(Item<'_>, Flaw)) -> Option<Unusable> {
        let body = self.body(schema::of_kind(RECORD_HEARTBEAT));
        let unreadable = body.unreadable_origin(self.service_from);
        if let Some(field) = unreadable.or_else(|| body.unreadable(&[reach::HEARTBEAT_COMPONENT])) {
            return Some(Unusable::unreadable("a heartbeat", field));
        }
        let (heartbeat, clean) = repair::decode::<Heartbeat>(body.schema, body.bytes);
        let Some(unusable) = unusable_timing(body, &heartbeat) else {
            each(Item::Heartbeat(heartbeat), self.flaw(clean));
            return None;
        };
        // The component is alive. If the beat were only dropped, its earlier ones would make it count as silent.
        each(
            Item::Heartbeat(Heartbeat {
                interval: None,
                stopping: true,
                ..heartbeat
            }),
            Flaw::Unspecified,
        );
        Some(unusable)
    }

    fn body(&self, schema: schema::Schema) -> Body<'_> {
        Body {
            schema,
            bytes: &self.body,
        }
    }

    fn flaw(&self, clean: bool) -> Flaw {
        if clean || self.marked != Flaw::Unspecified {
            self.marked
        } else {
            Flaw::InvalidField
        }
    }
}

/// Why a heartbeat does not say when to expect the next, if it does not.
fn unusable_timing(body: Body<'_>, heartbeat: &Heartbeat) -> Option<Unusable> {
    let interval = heartbeat
        .interval
        .map_or((0, 0), |interval| (interval.seconds, interval.nanos));
    if interval > (INTERVAL_SECONDS_MAX, 0) {
        return Some(Unusable::new(Flaw::TooLarge).saying(unusable::INTERVAL_TOO_LONG));
    }
    let field = body
        .unreadable(&reach::HEARTBEAT_TIMING)
        .or((interval < (0, 0)).then_some("interval"))?;
    Some(Unusable::new(Flaw::Unrecognized).saying(&format!(
        "A producer sent a heartbeat whose `{field}` could not be read, so its component is not watched. \
         Send an interval such as \"30s\", and true or false for stopping."
    )))
}

fn report_failure(view: &FailureView<'_>, flaw: Flaw, each: &mut impl FnMut(Item<'_>, Flaw)) {
    let said = &view.evidence;
    let is_untyped = said.code.is_empty() && said.error_type.is_empty() && said.detail.is_empty();
    if is_untyped && let Some(line) = LogLine::of_text(said.message) {
        return report_log_line(view, line, flaw, each);
    }
    report_as_it_is(view, flaw, each);
}

/// Reports a failure whose message is a structured log line as the error that the line tells of.
#[inline(never)]
fn report_log_line(given: &FailureView<'_>, line: LogLine, flaw: Flaw, each: &mut impl FnMut(Item<'_>, Flaw)) {
    let mut failure = repair::failure(given.raw);
    line.write_to(&mut failure);
    report_as_it_is(&FailureView::of(&failure.encode_to_vec()), flaw, each);
}

#[inline]
fn report_as_it_is(view: &FailureView<'_>, flaw: Flaw, each: &mut impl FnMut(Item<'_>, Flaw)) {
    match says_nothing(view) {
        Some(flaw) => Unusable::new(flaw).origin(view.raw).report(each),
        None if view.may_learn_from_attributes() => report_with_conventions(view, flaw, each),
        None => each(Item::Failure(view), flaw),
    }
}

/// Gives a failure the dependency and the environment that its attributes name, where it has none.
/// They are added to its encoding too, so that whoever decodes that finds the same.
#[inline(never)]
fn report_with_conventions(given: &FailureView<'_>, flaw: Flaw, each: &mut impl FnMut(Item<'_>, Flaw)) {
    let mut conventions = Conventions::default();
    for (name, value) in given.attributes() {
        conventions.note(name, value);
    }
    let dependency = conventions
        .dependency()
        .filter(|_| given.evidence.dependency.is_empty());
    let environment = conventions.environment().filter(|_| given.environment.is_empty());

    let mut raw = Cow::Borrowed(given.raw);
    let mut view = *given;
    if let Some(dependency) = &dependency {
        wire::put_bytes(raw.to_mut(), schema::FAILURE_DEPENDENCY, dependency.as_bytes());
        view.evidence.dependency = dependency;
    }
    if let Some(environment) = environment {
        wire::put_bytes(raw.to_mut(), schema::FAILURE_ENVIRONMENT, environment.as_bytes());
        view.environment = environment;
    }
    view.raw = &raw;
    each(Item::Failure(&view), flaw);
}

#[inline]
fn has_readable_target(view: &FailureView<'_>) -> bool {
    let is_readable = |name: &str| name.is_empty() || reach::is_readable_name(name);
    is_readable(view.evidence.dependency) && is_readable(view.environment)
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
