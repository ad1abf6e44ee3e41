//! Chooses what to keep of a trace that is too long: its ends, and the causes that it states between them.

use std::ops::Range;

use super::{
    lines::{self, Role},
    plain,
};

/// What is kept of one cause.
pub(super) const CAUSE_BYTES_MAX: usize = 320;
/// What it takes to set a cause apart from its neighbours.
const GAP_BYTES: usize = 8;
/// How a line that states a cause starts in Java, JavaScript and .NET.
const LEADS: [&str; 4] = ["Caused by", "caused by", "[cause]", "--->"];

pub(super) struct Excerpt<'a> {
    /// All that precedes the first of `causes`, for the caller to cut.
    pub(super) head: &'a str,
    /// In the order of the trace, each with the frame that follows it.
    pub(super) causes: Vec<&'a str>,
    pub(super) tail: Option<&'a str>,
}

impl<'a> Excerpt<'a> {
    /// The head is sure of `share` bytes. The causes and the tail each get that much at most.
    pub(super) fn of(trace: &'a str, share: usize) -> Self {
        let end = plain::suffix(trace, share);
        // Go wraps errors on one line, with the root cause last.
        let tail = end.split_once('\n').or_else(|| end.split_once(": "));
        let tail = tail.map(|(_, tail)| tail).filter(|tail| !tail.is_empty());
        let tail_start = trace.len() - tail.map_or(0, str::len);

        let mut room = share;
        let mut kept = Vec::new();
        for cause in causes_from_root(trace) {
            let cause = cause.start..cause.end.min(tail_start);
            let is_at_an_end = cause.start == 0 || cause.end + GAP_BYTES <= share || cause.is_empty();
            if is_at_an_end {
                continue;
            }
            let Some(left) = room.checked_sub(cause.len().min(CAUSE_BYTES_MAX) + GAP_BYTES) else {
                break;
            };
            room = left;
            kept.push(cause);
        }
        kept.sort_by_key(|cause| cause.start);
        Self {
            head: kept.first().map_or(trace, |first| trace[..first.start].trim_end()),
            causes: kept.into_iter().map(|cause| trace[cause].trim_end()).collect(),
            tail,
        }
    }
}

/// Where the trace states its causes. Python prints the root first, and the others print it last.
fn causes_from_root(trace: &str) -> Vec<Range<usize>> {
    let mut of_python = Vec::new();
    let mut of_others: Vec<Range<usize>> = Vec::new();
    let mut follows_python_frame = false;
    // Rust lists the causes under one heading.
    let mut is_under_heading = false;
    let mut follows_cause = false;
    let mut start = 0;
    for (whole, (role, line)) in lines::whole(trace).zip(lines::roles(trace)) {
        let place = start..start + whole.len();
        start = place.end;
        is_under_heading &= !line.is_empty() && whole.starts_with([' ', '\t']);
        let is_cause = is_under_heading || LEADS.iter().any(|lead| line.starts_with(lead));
        match (role, of_others.last_mut()) {
            _ if is_cause => of_others.push(place),
            (Role::Text, _) if follows_python_frame => of_python.push(place),
            (Role::Frame, Some(cause)) if follows_cause => cause.end = place.end,
            _ => {}
        }
        is_under_heading |= line == "Caused by:";
        follows_cause = is_cause;
        follows_python_frame = role == Role::PythonFrame || (follows_python_frame && role == Role::Noise);
    }
    of_python.extend(of_others.into_iter().rev());
    of_python
}
