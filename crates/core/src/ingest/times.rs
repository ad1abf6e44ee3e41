//! Timestamps and durations, on the wire and as people write them, within the range of proto3 JSON.

use faultgate_proto::{Duration, Timestamp};

use super::wire::{self, Fields, Value};

/// Seconds and nanoseconds.
type Parts = (i64, i32);

const SECOND: i128 = 1_000_000_000;
const UNITS: [(&str, i128); 9] = [
    ("ns", 1),
    ("us", 1_000),
    ("µs", 1_000),
    ("ms", 1_000_000),
    ("s", SECOND),
    ("m", 60 * SECOND),
    ("min", 60 * SECOND),
    ("h", 3_600 * SECOND),
    ("d", 86_400 * SECOND),
];

/// The years 1 to 9999.
fn is_timestamp(&(seconds, nanos): &Parts) -> bool {
    (-62_135_596_800..=253_402_300_799).contains(&seconds) && (0..1_000_000_000).contains(&nanos)
}

/// Up to 10,000 years either way, with one sign.
fn is_duration(&(seconds, nanos): &Parts) -> bool {
    seconds.unsigned_abs() <= 315_576_000_000
        && nanos.unsigned_abs() < 1_000_000_000
        && seconds.signum() * i64::from(nanos) >= 0
}

pub(super) fn timestamp(raw: &[u8]) -> Option<Timestamp> {
    parts(raw)
        .filter(is_timestamp)
        .map(|(seconds, nanos)| Timestamp { seconds, nanos })
}

pub(super) fn duration(raw: &[u8]) -> Option<Duration> {
    parts(raw)
        .filter(is_duration)
        .map(|(seconds, nanos)| Duration { seconds, nanos })
}

pub(super) fn parts(raw: &[u8]) -> Option<Parts> {
    let (mut parts, mut fields) = ((0, 0), Fields::of(raw));
    for field in &mut fields {
        match field {
            (1, Value::Varint(seconds)) => parts.0 = seconds as i64,
            (2, Value::Varint(nanos)) => parts.1 = nanos as i32,
            (1 | 2, _) => return None,
            _ => {}
        }
    }
    (!fields.broken()).then_some(parts)
}

/// Writes zeros too, so that a repeated time replaces the earlier one instead of merging with it.
pub(super) fn put(out: &mut Vec<u8>, number: u32, (seconds, nanos): Parts) {
    let mut time = Vec::new();
    wire::put_varint(&mut time, 1, seconds as u64);
    wire::put_varint(&mut time, 2, i64::from(nanos) as u64);
    wire::put_bytes(out, number, &time);
}

/// RFC 3339, or a count since the epoch whose size gives its unit: 10^11 is the year 5138 in
/// seconds and 1973 in milliseconds.
pub(super) fn parse_timestamp(text: &str) -> Option<Parts> {
    let parts = match text.parse::<f64>() {
        Ok(..1e11) => split(nanos(text, SECOND)?)?,
        Ok(..1e14) => split(nanos(text, 1_000_000)?)?,
        Ok(..1e17) => split(nanos(text, 1_000)?)?,
        Ok(_) => split(nanos(text, 1)?)?,
        Err(_) => text
            .to_ascii_uppercase()
            .parse()
            .ok()
            .map(|Timestamp { seconds, nanos }| (seconds, nanos))?,
    };
    Some(parts).filter(is_timestamp)
}

/// `1.5s`, `500ms`, `1m30s`, or a bare number of seconds.
pub(super) fn parse_duration(text: &str) -> Option<Parts> {
    let (sign, mut rest) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    let mut total = nanos(rest, SECOND);
    if total.is_none() {
        while !rest.is_empty() {
            let (amount, tail) = rest.split_at(rest.find(char::is_alphabetic)?);
            let (unit, tail) = tail.split_at(tail.find(|c: char| !c.is_alphabetic()).unwrap_or(tail.len()));
            let (_, unit) = UNITS.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit))?;
            total = Some(total.unwrap_or(0) + nanos(amount.trim(), *unit)?);
            rest = tail;
        }
    }
    split(sign * total?).filter(is_duration)
}

/// A decimal amount of `unit`, in nanoseconds. An `f64` alone would lose the last digits of a date.
fn nanos(amount: &str, unit: i128) -> Option<i128> {
    let rough = amount
        .parse::<f64>()
        .ok()
        .filter(|amount| (0.0..1e19).contains(amount))?;
    let (whole, fraction) = amount.split_once('.').unwrap_or((amount, ""));
    Some(match (whole.parse::<u64>(), format!("0.{fraction}").parse::<f64>()) {
        (Ok(whole), Ok(fraction)) if !amount.contains(['e', 'E']) => {
            i128::from(whole) * unit + (fraction * unit as f64).round() as i128
        }
        _ => (rough * unit as f64).round() as i128,
    })
}

fn split(nanos: i128) -> Option<Parts> {
    Some(((nanos / SECOND).try_into().ok()?, (nanos % SECOND) as i32))
}
