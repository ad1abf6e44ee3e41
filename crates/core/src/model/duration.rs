//! Reads a length of time as people write it, in a config file, in a record or in an error's text.

use std::{sync::LazyLock, time::Duration};

use fundu::{CustomDurationParser, CustomTimeUnit, Multiplier, TimeUnit};

const MINUTE: u64 = 60;
const HOUR: u64 = 60 * MINUTE;
const DAY: u64 = 24 * HOUR;

/// The names of each unit, and its length.
const UNITS: [(&[&str], Duration); 9] = [
    (&["ns"], Duration::from_nanos(1)),
    (&["us", "µs"], Duration::from_micros(1)),
    (
        &["ms", "msec", "millis", "millisecond", "milliseconds"],
        Duration::from_millis(1),
    ),
    (&["s", "sec", "secs", "second", "seconds"], Duration::from_secs(1)),
    (&["m", "min", "mins", "minute", "minutes"], Duration::from_secs(MINUTE)),
    (&["h", "hr", "hrs", "hour", "hours"], Duration::from_secs(HOUR)),
    (&["d", "day", "days"], Duration::from_secs(DAY)),
    (&["w", "wk", "wks", "week", "weeks"], Duration::from_secs(7 * DAY)),
    (&["mo", "month", "months"], Duration::from_secs(30 * DAY)),
];

static WITH_UNITS: LazyLock<CustomDurationParser<'static>> = LazyLock::new(|| {
    let units = UNITS.map(|(names, length)| {
        let seconds = match length.as_secs() {
            0 => Multiplier(length.subsec_nanos().into(), -9),
            seconds => Multiplier(seconds.cast_signed(), 0),
        };
        CustomTimeUnit::new(TimeUnit::Second, names, Some(seconds))
    });
    CustomDurationParser::builder()
        .time_units(&units)
        .allow_time_unit_delimiter()
        .parse_multiple(None)
        .disable_exponent()
        .disable_infinity()
        .build()
});

static BARE_SECONDS: LazyLock<CustomDurationParser<'static>> =
    LazyLock::new(|| CustomDurationParser::builder().disable_infinity().build());

/// Reads `500ms`, `1.5 s` or `1m30s`, in upper or lower case. Every number needs a unit, and none may be negative.
pub fn parse(text: &str) -> Option<Duration> {
    let words: Vec<&str> = text.split_whitespace().collect();
    let text = words.join(" ").to_ascii_lowercase();
    if has_number_without_unit(&text) {
        return None;
    }
    WITH_UNITS.parse(&text).ok()?.try_into().ok()
}

/// Like [`parse`], but a number by itself is a count of seconds.
pub fn parse_or_seconds(text: &str) -> Option<Duration> {
    match BARE_SECONDS.parse(text) {
        Ok(seconds) => seconds.try_into().ok(),
        Err(_) => parse(text),
    }
}

/// The length of the unit called `name`, such as `ms` or `Hours`.
pub fn unit(name: &str) -> Option<Duration> {
    let is_named = |names: &[&str]| names.iter().any(|known| known.eq_ignore_ascii_case(name));
    UNITS
        .iter()
        .find(|(names, _)| is_named(names))
        .map(|&(_, length)| length)
}

/// The parser would take such a number for seconds, and so read `1h30` as an hour and half a minute.
fn has_number_without_unit(text: &str) -> bool {
    let mut between_units = text.split(char::is_alphabetic).filter(|part| !part.is_empty());
    let is_one_number = |part: &str| part.trim().parse::<f64>().is_ok();
    !text.ends_with(char::is_alphabetic) || !between_units.all(is_one_number)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_with_units_add_up() {
        let cases = [
            ("500ms", 500_000),
            (" 1.5\u{a0}S ", 1_500_000),
            (".5s", 500_000),
            ("5.s", 5_000_000),
            ("+2min", 120_000_000),
            ("1m30s", 90_000_000),
            ("1 m 30 s", 90_000_000),
            ("0.1h", 360_000_000),
            ("7µs", 7),
            ("2 days", 172_800_000_000),
            ("0s", 0),
        ];
        for (text, micros) in cases {
            assert_eq!(parse(text), Some(Duration::from_micros(micros)), "{text}");
            assert_eq!(parse_or_seconds(text), parse(text), "{text}");
        }
    }

    #[test]
    fn only_a_number_by_itself_may_lack_a_unit() {
        assert_eq!(parse("90"), None);
        assert_eq!(parse_or_seconds("90"), Some(Duration::from_secs(90)));
        assert_eq!(parse_or_seconds("1.5E+3"), Some(Duration::from_secs(1500)));
        for bad in [
            "", "s", "1h30", "1 2s", "1+2s", "1.2.3s", "-1s", "1m-3s", "inf", "NaN", "1,5s", "1 é",
        ] {
            assert_eq!(parse_or_seconds(bad), None, "{bad}");
        }
    }
}
