//! The two well-known time types. Those of `prost-types` have no serde, and those of `pbjson-types`
//! write `+00:00` where canonical JSON has `Z`.

use std::{fmt, str::FromStr, time::SystemTime};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// The last millisecond of the year 9999, where RFC 3339 ends.
const MILLIS_MAX: u64 = 253_402_300_799_999;

/// Text that is no RFC 3339 time, or no duration such as `1.5s`.
#[derive(Debug)]
#[non_exhaustive]
pub struct InvalidTime;

impl fmt::Display for InvalidTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("expected a time such as 2030-01-31T12:00:00Z or a duration such as 1.5s")
    }
}

impl std::error::Error for InvalidTime {}

macro_rules! time_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, prost::Message)]
        pub struct $name {
            /// Whole seconds.
            #[prost(int64, tag = "1")]
            pub seconds: i64,
            /// The rest, in nanoseconds.
            #[prost(int32, tag = "2")]
            pub nanos: i32,
        }

        impl $name {
            /// From milliseconds, capped at what JSON can express.
            pub fn from_millis(millis: u64) -> Self {
                let millis = millis.min(MILLIS_MAX);
                Self { seconds: (millis / 1000) as i64, nanos: (millis % 1000) as i32 * 1_000_000 }
            }

            /// In milliseconds: zero if negative, and capped at what JSON can express.
            pub fn millis(self) -> u64 {
                let millis = self.seconds.saturating_mul(1000).saturating_add(i64::from(self.nanos / 1_000_000));
                u64::try_from(millis).unwrap_or(0).min(MILLIS_MAX)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                prost_types::$name { seconds: self.seconds, nanos: self.nanos }.fmt(f)
            }
        }

        impl FromStr for $name {
            type Err = InvalidTime;

            fn from_str(text: &str) -> Result<Self, InvalidTime> {
                let prost_types::$name { seconds, nanos } = text.parse().map_err(|_| InvalidTime)?;
                Ok(Self { seconds, nanos })
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
            }
        }
    };
}

time_type! {
    /// `google.protobuf.Timestamp`: time since the Unix epoch.
    Timestamp
}

time_type! {
    /// `google.protobuf.Duration`.
    Duration
}

impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Self {
        let prost_types::Timestamp { seconds, nanos } = time.into();
        Self { seconds, nanos }
    }
}

impl From<std::time::Duration> for Duration {
    fn from(duration: std::time::Duration) -> Self {
        Self::from_millis(duration.as_millis().try_into().unwrap_or(u64::MAX))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_written_canonically() {
        assert_eq!(Timestamp::from_millis(1_500).to_string(), "1970-01-01T00:00:01.500Z");
        assert_eq!(Timestamp::from_millis(u64::MAX).to_string(), "9999-12-31T23:59:59.999Z");
        assert_eq!(Duration::from_millis(1_500).to_string(), "1.500s");
        assert_eq!(
            Timestamp {
                seconds: i64::MIN,
                nanos: -1
            }
            .millis(),
            0
        );
    }
}
