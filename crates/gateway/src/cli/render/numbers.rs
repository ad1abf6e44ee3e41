//! Counts and times, as people read them.

use faultgate_proto::Timestamp;

pub(in crate::cli) use crate::output::numbers::{counted, number};

const MINUTE: u64 = 60;
const HOUR: u64 = 60 * MINUTE;
const DAY: u64 = 24 * HOUR;

/// `14:05:09`, in UTC.
pub(super) fn time_of_day(time: Timestamp) -> String {
    let seconds = time.millis() / 1000 % DAY;
    format!(
        "{:02}:{:02}:{:02}",
        seconds / HOUR,
        seconds % HOUR / MINUTE,
        seconds % MINUTE
    )
}

/// `2026-03-01 14:05:09`, in UTC.
pub(in crate::cli) fn date_and_time(time: Timestamp) -> String {
    let whole = Timestamp::from_millis(time.millis()).to_string();
    format!("{} {}", whole.get(..10).unwrap_or_default(), time_of_day(time))
}

/// `45s`, `3m 20s`, `24h` or `7d 2h`.
pub(in crate::cli) fn length(millis: u64) -> String {
    let seconds = millis / 1000;
    let ((large, large_unit), (small, small_unit)) = match seconds {
        ..MINUTE => return format!("{seconds}s"),
        MINUTE..HOUR => ((MINUTE, 'm'), (1, 's')),
        HOUR..=DAY => ((HOUR, 'h'), (MINUTE, 'm')),
        _ => ((DAY, 'd'), (HOUR, 'h')),
    };
    match seconds % large / small {
        0 => format!("{}{large_unit}", seconds / large),
        rest => format!("{}{large_unit} {rest}{small_unit}", seconds / large),
    }
}

/// Roughly how long it is until `time`, in the largest unit of which there are two. `None` if it has passed.
pub(super) fn time_until(time: Option<Timestamp>, now: Timestamp) -> Option<String> {
    let seconds = time?.millis().saturating_sub(now.millis()).div_ceil(1000);
    if seconds == 0 {
        return None;
    }
    for (unit, length) in [('d', DAY), ('h', HOUR), ('m', MINUTE)] {
        if seconds >= 2 * length {
            let rounded = (seconds + length / 2) / length;
            return Some(format!("{rounded}{unit}"));
        }
    }
    Some(format!("{seconds}s"))
}
