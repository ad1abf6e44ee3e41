//! Spans and sizes as people write them in a config file.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::duration;

/// The upper bound keeps sums of times far from overflow.
const AMOUNTS: std::ops::Range<f64> = 1.0..1e13;
/// The units that a span is printed in, largest first.
const SPAN_UNITS: [(&str, u64); 5] = [
    ("d", 86_400_000),
    ("h", 3_600_000),
    ("m", 60_000),
    ("s", 1000),
    ("ms", 1),
];
/// The units that a size is read in. It is printed in the first that divides it.
const SIZE_UNITS: [(&str, u64); 6] = [
    ("GiB", 1 << 30),
    ("MiB", 1 << 20),
    ("KiB", 1 << 10),
    ("B", 1),
    ("Gi", 1 << 30),
    ("Mi", 1 << 20),
];

/// Milliseconds: since the Unix epoch for a time, and plain for a span.
pub type Millis = u64;

/// A length of time, in milliseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span(pub u64);

/// An amount of memory or storage, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size(pub u64);

/// Text that is not a [`Span`], or not a [`Size`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} needs a positive number and a unit, such as {example:?}")]
pub struct QuantityError {
    text: String,
    example: &'static str,
}

impl FromStr for Span {
    type Err = QuantityError;

    fn from_str(text: &str) -> Result<Self, QuantityError> {
        let millis = duration::parse(text).map(|length| length.as_nanos() as f64 / 1e6);
        checked(millis, text, "500ms").map(Self)
    }
}

impl FromStr for Size {
    type Err = QuantityError;

    fn from_str(text: &str) -> Result<Self, QuantityError> {
        checked(bytes(text), text, "16MiB").map(Self)
    }
}

/// Libraries for sizes also take `16MB` and a bare `16`, which are refused here as likely slips.
fn bytes(text: &str) -> Option<f64> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic)?);
    let (_, factor) = SIZE_UNITS
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(unit.trim()))?;
    let number: f64 = number.trim().parse().ok()?;
    Some(number * *factor as f64)
}

fn checked(amount: Option<f64>, text: &str, example: &'static str) -> Result<u64, QuantityError> {
    match amount {
        Some(amount) if AMOUNTS.contains(&amount) => Ok(amount.round() as u64),
        _ => Err(QuantityError {
            text: text.to_owned(),
            example,
        }),
    }
}

/// Prints a quantity in the largest unit that divides it, and stores it as that text.
macro_rules! written_as_text {
    ($name:ident, $units:expr) => {
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let (unit, factor) = $units
                    .into_iter()
                    .find(|(_, factor)| self.0 % factor == 0)
                    .unwrap_or(("", 1));
                write!(f, "{}{unit}", self.0 / factor)
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let text = match toml::Value::deserialize(deserializer)? {
                    toml::Value::String(text) => text,
                    other => other.to_string(),
                };
                text.parse().map_err(de::Error::custom)
            }
        }
    };
}

written_as_text!(Span, SPAN_UNITS);
written_as_text!(Size, SIZE_UNITS);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_read_back_as_they_print() {
        assert_eq!("1.5 s".parse(), Ok(Span(1500)));
        assert_eq!(Span(300_000).to_string(), "5m");
        assert_eq!("16mib".parse::<Size>().unwrap().to_string(), "16MiB");
        for bad in ["5", "-1s", "0s", "1 fortnight", "NaNs", ""] {
            assert!(bad.parse::<Span>().is_err(), "{bad}");
        }
    }
}
