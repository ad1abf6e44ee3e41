//! Spans and sizes as people write them in a config file.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

macro_rules! quantity {
    ($(#[$doc:meta])* $name:ident, $example:literal, $units:expr) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub struct $name(pub u64);

        impl FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                let expected = || format!("{text:?} needs a positive number and a unit, such as {:?}", $example);
                parse(text, &$units).map(Self).ok_or_else(expected)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let (unit, factor) = $units.into_iter().find(|(_, factor)| self.0 % factor == 0).unwrap_or(("", 1));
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

quantity! {
    /// A length of time, in milliseconds.
    Span, "500ms", [("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1000), ("ms", 1), ("min", 60_000)]
}

quantity! {
    /// An amount of memory or storage, in bytes.
    Size, "16MiB", [("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10), ("B", 1), ("Gi", 1 << 30), ("Mi", 1 << 20)]
}

fn parse(text: &str, units: &[(&str, u64)]) -> Option<u64> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic)?);
    let (_, factor) = units.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit.trim()))?;
    let amount = number.trim().parse::<f64>().ok()? * *factor as f64;
    // The upper bound keeps sums of times far from overflow.
    (1.0..1e13).contains(&amount).then_some(amount.round() as u64)
}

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
