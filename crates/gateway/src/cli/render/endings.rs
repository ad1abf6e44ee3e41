//! How a condition or an incident ended, in words.

use faultgate_proto::v1::EndReason;

/// For a table's cell.
pub(in crate::cli) fn end_in_a_word(reason: EndReason) -> &'static str {
    match reason {
        EndReason::Recovered => "recovered",
        EndReason::GaveUp => "gave up",
        EndReason::Interrupted => "interrupted",
        EndReason::Reconnected => "reconnected",
        EndReason::Closed => "closed",
        EndReason::Dismissed => "dismissed",
        EndReason::Expired => "went quiet",
        EndReason::Reset => "reset",
        EndReason::Evicted => "evicted",
        EndReason::Escalated => "escalated",
        EndReason::Unspecified => "ended",
    }
}

/// A clause that says how we know.
pub(in crate::cli) fn how_it_ended(reason: EndReason) -> &'static str {
    match reason {
        EndReason::Recovered => "it recovered",
        EndReason::GaveUp => "its retries ran out, and nothing showed a recovery",
        EndReason::Interrupted => "a producer reported that the work was interrupted",
        EndReason::Reconnected => "a producer reported that it had reconnected",
        EndReason::Closed => "a producer closed the work, and nothing showed a recovery",
        EndReason::Dismissed => "somebody dismissed it",
        EndReason::Expired => "it only went quiet, and nothing showed a recovery",
        EndReason::Reset => "the time came for its limit to lift",
        EndReason::Evicted => "the gateway needed the room, and nothing showed a recovery",
        EndReason::Escalated => "a worse condition took its place",
        EndReason::Unspecified => "this release does not know the reason",
    }
}
