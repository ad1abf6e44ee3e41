//! Timestamps and durations, on the wire and as people write them, within the range of proto3 JSON.

use faultgate_proto::{Duration, Timestamp};

use super::wire::{self, Fields, Value};
use crate::model;

/// Seconds and nanoseconds.
type Parts = (i64, i32);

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
    let mut parts = (0, 0);
    let mut fields = Fields::of(raw);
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

/// RFC 3339, or a count since the epoch.
pub(super) fn parse_timestamp(text: &str) -> Option<Parts> {
    let parts = match text.parse::<f64>() {
        // The count is read again as a decimal, since an `f64` loses the last digits of a date.
        Ok(count) => split(model::duration::parse_or_seconds(text)? / units_per_second(count)?)?,
        Err(_) => {
            let time: Timestamp = text.to_ascii_uppercase().parse().ok()?;
            (time.seconds, time.nanos)
        }
    };
    Some(parts).filter(is_timestamp)
}

/// The size of a count since the epoch gives its unit: 10^11 is the year 5138 in seconds and 1973 in milliseconds.
fn units_per_second(count: f64) -> Option<u32> {
    match count {
        ..1e11 => Some(1),
        ..1e14 => Some(1_000),
        ..1e17 => Some(1_000_000),
        ..1e19 => Some(1_000_000_000),
        _ => None,
    }
}

/// `1.5s`, `500ms`, `1m30s`, or a bare number of seconds. It may be negative, as in protobuf.
pub(super) fn parse_duration(text: &str) -> Option<Parts> {
    let length = text.strip_prefix('-').unwrap_or(text);
    let (seconds, nanos) = split(model::duration::parse_or_seconds(length)?)?;
    let parts = if text.starts_with('-') {
        (-seconds, -nanos)
    } else {
        (seconds, nanos)
    };
    Some(parts).filter(is_duration)
}

fn split(length: std::time::Duration) -> Option<Parts> {
    let seconds = length.as_secs().try_into().ok()?;
    Some((seconds, length.subsec_nanos().cast_signed()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_read_in_every_released_form() {
        let cases = [
            ("90", (90, 0)),
            ("1.5e3", (1500, 0)),
            ("1e-05", (0, 10_000)),
            ("-1.5s", (-1, -500_000_000)),
            ("+2 MIN", (120, 0)),
            ("1d 1h1m", (90_060, 0)),
            ("3µs2us1ns", (0, 5001)),
            ("315576000000.999999999s", (315_576_000_000, 999_999_999)),
        ];
        for (text, parts) in cases {
            assert_eq!(parse_duration(text), Some(parts), "{text}");
        }
        for bad in ["", "-", "--1s", "1h30", "soon", "NaN", "1e300", "315576000001s"] {
            assert_eq!(parse_duration(bad), None, "{bad}");
        }
    }

    #[test]
    fn the_size_of_a_count_gives_its_unit() {
        let counts = [
            "1700000000.25",
            "1700000000250",
            "1700000000250000",
            "1700000000250000000",
            "1.70000000025e9",
        ];
        for count in counts {
            assert_eq!(parse_timestamp(count), Some((1_700_000_000, 250_000_000)), "{count}");
        }
        for bad in ["-1", "NaN", "inf", "1e300"] {
            assert_eq!(parse_timestamp(bad), None, "{bad}");
        }
    }
}
