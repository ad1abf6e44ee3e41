//! The hot path: reads what the rules need from an encoded failure, in one pass and in place.

use faultgate_proto::v1::{Flaw, Retry};

use super::{
    repair, schema, times,
    wire::{Fields, Value, Value::Bytes, Value::Varint},
};
use crate::triage::Evidence;

const WASTED: u32 = 27;
const WASTED_UNITS_MAX: usize = 8;
/// The attributes that can name the process that failed, the best first.
pub(super) const INSTANCE_ATTRIBUTES: [&str; 5] = [
    "faultgate.instance",
    "service.instance.id",
    "k8s.pod.name",
    "server_name",
    "host.name",
];

/// The fields that every failure is judged by, borrowed from its encoding and not yet tidied.
/// [`failure`](super::failure) decodes the rest.
#[derive(Clone, Copy, Debug, Default)]
#[allow(missing_docs, reason = "the fields are those of `Failure`")]
pub struct FailureView<'a> {
    /// The encoded `Failure`.
    pub raw: &'a [u8],
    pub service: &'a str,
    pub scope: &'a str,
    pub correlation_id: &'a str,
    pub user_message: &'a str,
    pub evidence: Evidence<'a>,
    pub retry: Option<Retry>,
    /// The component and the name of its substitute.
    pub fallback: Option<(&'a str, &'a str)>,
    pub stage: &'a str,
    pub environment: &'a str,
    /// It must page nobody.
    pub muted: bool,
    pub partial_output: bool,
    pub may_still_be_running: bool,
    has_wasted: bool,
    has_attributes: bool,
    /// It has a title or a user message.
    pub(super) has_display_text: bool,
}

impl<'a> FailureView<'a> {
    /// Whether the producer says that no further attempt will follow.
    pub fn is_last_attempt(&self) -> bool {
        !self.evidence.warning
            && self
                .retry
                .is_some_and(|retry| (1..=retry.attempt).contains(&retry.max_attempts))
    }

    /// Reads an encoded `Failure`, leaving out any field that is wrong.
    pub fn of(raw: &'a [u8]) -> Self {
        let mut view = Self::default();
        view.read(raw);
        view
    }

    /// What the failure cost, by unit: the first eight amounts that are finite and positive.
    pub fn wasted(&self) -> impl Iterator<Item = (&'a str, f64)> + use<'a> {
        let entries = Fields::of(if self.has_wasted { self.raw } else { &[] }).filter_map(|field| match field {
            (WASTED, Bytes(entry)) => amount(entry),
            _ => None,
        });
        entries.take(WASTED_UNITS_MAX)
    }

    /// The process that failed, if an attribute names it.
    #[inline]
    pub fn instance(&self) -> Option<&'a str> {
        if !self.has_attributes {
            return None;
        }
        let ranked = self.attributes().filter_map(|(name, value)| {
            let rank = INSTANCE_ATTRIBUTES.iter().position(|known| *known == name)?;
            (!value.trim().is_empty()).then_some((rank, value))
        });
        ranked.min().map(|(_, value)| value)
    }

    /// Whether its attributes could name a dependency or an environment that it lacks.
    #[inline]
    pub(super) fn may_learn_from_attributes(&self) -> bool {
        self.has_attributes && (self.evidence.dependency.is_empty() || self.environment.is_empty())
    }

    /// Its attributes, as names and values.
    pub(super) fn attributes(&self) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
        Fields::of(self.raw).filter_map(|field| match field {
            (schema::FAILURE_ATTRIBUTES, Bytes(entry)) => Some((text_field(entry, 1)?, text_field(entry, 2)?)),
            _ => None,
        })
    }

    /// The flaw is `Malformed` if the framing is broken, or else `InvalidField` if a field is wrong.
    /// It fills in an empty view, since one is large enough for moving it to show in a profile.
    pub(super) fn read(&mut self, raw: &'a [u8]) -> Flaw {
        self.raw = raw;
        let mut fields = Fields::of(raw);
        let mut clean = true;
        for (number, value) in &mut fields {
            clean &= self.read_field(number, value).is_some();
        }
        self.evidence.warning |= self.fallback.is_some();
        if fields.broken() {
            Flaw::Malformed
        } else if clean {
            Flaw::Unspecified
        } else {
            Flaw::InvalidField
        }
    }

    /// `None` if the field, or a part of it, is wrong. The numbers are those of `Failure` in `records.proto`.
    #[inline]
    fn read_field(&mut self, number: u32, value: Value<'a>) -> Option<()> {
        let evidence = &mut self.evidence;
        match (number, value) {
            (1, Bytes(raw)) => self.service = text(raw)?,
            (2, Bytes(raw)) => self.scope = text(raw)?,
            (3, Varint(number)) => evidence.category = i32::try_from(number).ok()?.try_into().ok()?,
            (4, Bytes(raw)) => evidence.code = text(raw)?,
            (5, Varint(number)) => evidence.severity = i32::try_from(number).ok()?.try_into().ok()?,
            (6, Varint(flag)) => evidence.retryable = Some(flag != 0),
            (7, Bytes(raw)) => self.has_display_text |= !text(raw)?.is_empty(),
            (8, Bytes(raw)) => evidence.message = text(raw)?,
            (9, Bytes(raw)) => {
                self.user_message = text(raw)?;
                self.has_display_text |= !raw.is_empty();
            }
            (10, Bytes(raw)) => evidence.detail = text(raw)?,
            (11, Bytes(raw)) => self.correlation_id = text(raw)?,
            (13, Varint(status)) => evidence.http_status = status.try_into().ok()?,
            (14, Bytes(raw)) => evidence.error_type = text(raw)?,
            (15, Bytes(raw)) => evidence.fingerprint = text(raw)?,
            (20, Varint(flag)) => evidence.warning = flag != 0,
            (24, Bytes(raw)) => evidence.log = text(raw)?,
            (25, Varint(flag)) => self.partial_output = flag != 0,
            (26, Varint(flag)) => self.may_still_be_running = flag != 0,
            (28, Bytes(raw)) => evidence.dependency = text(raw)?,
            (29, Bytes(raw)) => self.environment = text(raw)?,
            (30, Varint(flag)) => self.muted = flag == 0,
            _ => {
                self.read_nested(number, value);
                let expected = schema::type_of(schema::failure(), number);
                return expected
                    .is_none_or(|expected| repair::fits(expected, value))
                    .then_some(());
            }
        }
        Some(())
    }

    fn read_nested(&mut self, number: u32, value: Value<'a>) {
        match (number, value) {
            (19, Bytes(raw)) => read_retry(self.retry.get_or_insert_default(), raw),
            (21, Bytes(raw)) => {
                let (component, name) = self.fallback.unwrap_or_default();
                self.fallback = Some((
                    text_field(raw, 1).unwrap_or(component),
                    text_field(raw, 2).unwrap_or(name),
                ));
            }
            (23, Bytes(raw)) => self.stage = text_field(raw, 1).unwrap_or(self.stage),
            (schema::FAILURE_ATTRIBUTES, _) => self.has_attributes = true,
            (WASTED, _) => self.has_wasted = true,
            _ => {}
        }
    }
}

fn read_retry(retry: &mut Retry, raw: &[u8]) {
    for field in Fields::of(raw) {
        match field {
            (1, Varint(count)) => retry.attempt = count.try_into().unwrap_or(retry.attempt),
            (2, Varint(count)) => retry.max_attempts = count.try_into().unwrap_or(retry.max_attempts),
            (3, Bytes(raw)) => retry.after = times::duration(raw).or(retry.after),
            (4, Bytes(raw)) => retry.reset_at = times::timestamp(raw).or(retry.reset_at),
            _ => {}
        }
    }
}

fn amount(entry: &[u8]) -> Option<(&str, f64)> {
    let mut unit = "";
    let mut amount = 0.0;
    for field in Fields::of(entry) {
        match field {
            (1, Bytes(raw)) => unit = text(raw)?,
            (2, Value::Double(value)) => amount = value,
            _ => {}
        }
    }
    (amount.is_finite() && amount > 0.0).then_some((unit, amount))
}

/// The last valid text that `message` has under `wanted`.
pub(super) fn text_field(message: &[u8], wanted: u32) -> Option<&str> {
    Fields::of(message).fold(None, |found, field| match field {
        (number, Bytes(raw)) if number == wanted => text(raw).or(found),
        _ => found,
    })
}

#[inline]
fn text(raw: &[u8]) -> Option<&str> {
    str::from_utf8(raw).ok()
}
