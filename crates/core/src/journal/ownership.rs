//! When a replica should try to take a lane. A wrong claim is safe, since the fence lets only one
//! writer through; these rules just keep claims rare and quick.
//!
//! A replica claims at once when the owner has released the lane or its connection is gone, and otherwise after a lease
//! without a frame. So a frame must show that its owner is at work: an owner that is idle, or in the middle of a long
//! message, writes one that changes no state. An owner that cannot read the input says so in its frames, and then
//! releases the lane.

use std::time::Duration;

use faultgate_proto::journal::Lease;

use crate::journal::FORMAT;

/// An owner that has not been able to read the input for this long tells the other replicas.
pub const UNREAD_TELL_AFTER: Duration = Duration::from_secs(3);
/// After this long it releases the lane, so that another replica can try.
pub const UNREAD_RELEASE_AFTER: Duration = Duration::from_secs(10);
/// If the lane comes back to it, nobody could do better, so it keeps the lane for longer.
pub const UNREAD_RELEASE_AGAIN_AFTER: Duration = Duration::from_secs(30);
/// A replica that has released a lane for that reason gives the others this head start on each claim.
pub const HOLD_BACK: Duration = Duration::from_secs(2);
/// It does so for this long, so that several such replicas cannot keep the lane among themselves.
pub const HOLD_BACK_FOR: Duration = Duration::from_secs(300);

/// An idle owner writes a frame this often.
pub const KEEP_ALIVE: Duration = Duration::from_secs(2);
/// After this much silence, subscribers are told that the feed is stale.
pub const STALE_AFTER: Duration = Duration::from_secs(5);
/// How often a replica asks whether a silent owner is still connected.
pub const PROBE_EVERY: Duration = Duration::from_millis(500);
/// Longer than a NATS leader election, which stops all writes for 4 to 8 s.
pub const LEASE: Duration = Duration::from_secs(15);

/// An owner takes back a lane that it has handed over, if that is not claimed within this time.
pub const TAKE_BACK_AFTER: Duration = Duration::from_millis(500);

/// What a replica that has read the whole journal does next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Move {
    /// The owner is at work.
    Wait,
    /// Claim if nobody answers for the owner.
    Probe,
    /// The lane is free.
    Claim,
}

/// `silence` is the time since a live frame was seen, or `None` if all were written before this
/// replica looked.
pub fn next_move(lease: &Lease, silence: Option<Duration>, watching_for: Duration) -> Move {
    match silence {
        _ if lease.released || lease.owner.is_empty() => Move::Claim,
        _ if silence.unwrap_or(watching_for) >= LEASE => Move::Claim,
        Some(silence) if silence < PROBE_EVERY => Move::Wait,
        _ => Move::Probe,
    }
}

/// What the replica with the id `me` does about a handover that it has known of for `watching_for`.
/// `None` if there is none, or if it has come to nothing and the usual rules apply.
pub fn move_in_handover(lease: &Lease, me: u64, watching_for: Duration) -> Option<Move> {
    let handover = lease.handover?;
    if handover.to == me || (handover.from == me && watching_for >= TAKE_BACK_AFTER) {
        return Some(Move::Claim);
    }
    (watching_for < 2 * TAKE_BACK_AFTER).then_some(Move::Wait)
}

/// A lane whose state this build could not carry whole.
#[derive(Debug, thiserror::Error)]
#[error(
    "this replica will not take the lane over: its state has format {0}, and this release would erase \
     whatever is newer than format {FORMAT}; run the newer release"
)]
pub struct NewerState(pub u32);

/// Whether this build knows all the state that the last owner kept.
pub fn check_state(lease: &Lease) -> Result<(), NewerState> {
    if lease.state_format > FORMAT {
        Err(NewerState(lease.state_format))
    } else {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use faultgate_proto::journal::Handover;

    use super::*;

    #[test]
    fn a_handover_is_for_its_recipient_then_for_its_giver_and_then_for_anyone() {
        let lease = Lease {
            handover: Some(Handover { from: 1, to: 2 }),
            ..Lease::default()
        };
        let moves_after = |millis| [1, 2, 3].map(|me| move_in_handover(&lease, me, Duration::from_millis(millis)));
        let (wait, claim) = (Some(Move::Wait), Some(Move::Claim));
        assert_eq!(moves_after(0), [wait, claim, wait]);
        assert_eq!(moves_after(500), [claim, claim, wait]);
        assert_eq!(moves_after(1000), [claim, claim, None]);
    }

    #[test]
    fn a_lane_is_claimed_when_released_or_after_the_lease() {
        let (held, secs) = (
            Lease {
                owner: "a".into(),
                ..Lease::default()
            },
            Duration::from_secs,
        );
        assert_eq!(next_move(&held, Some(secs(0)), secs(60)), Move::Wait);
        assert_eq!(next_move(&held, Some(secs(14)), secs(60)), Move::Probe);
        assert_eq!(next_move(&held, None, secs(0)), Move::Probe);
        assert_eq!(next_move(&held, Some(secs(15)), secs(60)), Move::Claim);
        assert_eq!(next_move(&held, None, secs(15)), Move::Claim);
        assert_eq!(
            next_move(&Lease { released: true, ..held }, Some(secs(0)), secs(0)),
            Move::Claim
        );
    }
}
