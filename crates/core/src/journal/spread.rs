//! When a lane should move to another replica, so that all own about as many.
//!
//! A replica that could own a lane keeps making its owner an [`Offer`], and gets an [`Answer`]. A lane moves from the
//! replica that has the most to the one that has the fewest, and only if they differ by two or more. So each move
//! makes the lanes more even, and moves come to an end. Times are those of any monotonic clock.
//!
//! The owner's last frame names the recipient, which claims the lane through the fence as after any release. This needs
//! no coordinator. Hashing lanes to replicas would need an agreed list of replicas, and would be uneven with few lanes.
//! The aim is even lanes within 30 s of a replica's arrival or loss, with a pause of at most 1 s in the feed.

use std::{collections::BTreeMap, time::Duration};

use faultgate_proto::journal::{Answer, Lease, Offer, Willing};

/// A replica takes a lane only once it has been ready in it for this long.
pub const STEADY_AFTER: Duration = Duration::from_secs(10);
/// It needs this long if it seems to be in a crash loop.
const STEADY_AFTER_CRASHES: Duration = Duration::from_secs(120);
/// It seems so once this many earlier processes of its name were handed lanes, and have gone.
const CRASHES_MIN: usize = 2;
/// How long crashes and setbacks are held against a replica.
const REMEMBER_FOR: Duration = Duration::from_secs(1800);
/// An offer that is not repeated counts for this long.
const OFFER_LASTS: Duration = Duration::from_secs(3);
/// A replica that is more frames behind than this would keep the feed waiting.
const FRAMES_BEHIND_MAX: u64 = 10;
/// The most replicas that are remembered. Any more are not waited for, and their crashes are not counted.
const REPLICAS_MAX: usize = 1000;
const REST_FIRST: Duration = Duration::from_secs(15);
const REST_MAX: Duration = Duration::from_secs(900);

/// What the owner knows of itself and of the lane that it is asked for.
#[derive(Clone, Copy, Debug)]
pub struct Holding<'a> {
    /// How many lanes it owns.
    pub lanes: u32,
    /// The number of the lane's last frame.
    pub frame: u64,
    /// That frame's lease.
    pub lease: &'a Lease,
}

/// An owner's side: who has made offers, and who was given lanes.
#[derive(Debug)]
pub struct Giver {
    steady_after: Duration,
    /// For each lane, the replicas that will soon be fit to take it, by id.
    waiting: BTreeMap<String, BTreeMap<u64, Waiting>>,
    /// By id.
    recipients: BTreeMap<u64, Recipient>,
}

#[derive(Debug)]
struct Waiting {
    lanes: u32,
    heard_at: Duration,
}

#[derive(Debug)]
struct Recipient {
    instance: String,
    heard_at: Duration,
}

impl Giver {
    /// `steady_after` is [`STEADY_AFTER`], except in the simulation.
    pub fn new(steady_after: Duration) -> Self {
        Self {
            steady_after,
            waiting: BTreeMap::new(),
            recipients: BTreeMap::new(),
        }
    }

    /// Notes an offer for `lane`, and says whether the lane should go to its maker.
    pub fn answer(&mut self, lane: &str, holding: Holding<'_>, offer: &Offer, now: Duration) -> Answer {
        if let Some(recipient) = self.recipients.get_mut(&offer.replica) {
            recipient.heard_at = now;
        }
        let ready_for = Duration::from_millis(offer.ready_millis);
        let left_to_wait = self.readiness_needed(offer, now).saturating_sub(ready_for);
        // Replicas that start together are waited for, or the first would take lanes only to pass them on.
        let is_fit =
            left_to_wait <= self.steady_after / 2 && holding.frame.saturating_sub(offer.frame) <= FRAMES_BEHIND_MAX;

        let waiting = self.waiting.entry(lane.into()).or_default();
        waiting.retain(|&id, other| id != offer.replica && now.saturating_sub(other.heard_at) < OFFER_LASTS);
        let another_has_fewer = waiting.values().any(|other| other.lanes < offer.lanes);
        if is_fit && waiting.len() < REPLICAS_MAX {
            let lanes = offer.lanes;
            waiting.insert(offer.replica, Waiting { lanes, heard_at: now });
        }

        let evens_out = holding.lanes.saturating_sub(offer.lanes) >= 2;
        let in_trouble = holding.lease.behind || !holding.lease.input_trouble.is_empty();
        let willing = if !is_fit || !evens_out || in_trouble {
            Willing::No
        } else if another_has_fewer || !left_to_wait.is_zero() {
            Willing::Soon
        } else {
            Willing::Now
        };
        Answer {
            willing: willing.into(),
            lanes: holding.lanes,
        }
    }

    /// Notes that a lane goes to the maker of `offer`.
    pub fn note_handover(&mut self, offer: &Offer, now: Duration) {
        self.recipients
            .retain(|_, recipient| now.saturating_sub(recipient.heard_at) < REMEMBER_FOR);
        if self.recipients.len() < REPLICAS_MAX {
            let recipient = Recipient {
                instance: offer.instance.clone(),
                heard_at: now,
            };
            self.recipients.insert(offer.replica, recipient);
        }
    }

    fn readiness_needed(&self, offer: &Offer, now: Duration) -> Duration {
        // A namesake that has been heard since this one became ready runs beside it.
        let before_it = Duration::from_millis(offer.ready_millis).max(OFFER_LASTS)..REMEMBER_FOR;
        let crashes = self.recipients.values().filter(|earlier| {
            earlier.instance == offer.instance && before_it.contains(&now.saturating_sub(earlier.heard_at))
        });
        if crashes.count() >= CRASHES_MIN {
            STEADY_AFTER_CRASHES
        } else {
            self.steady_after
        }
    }
}

/// How much a replica wants the lane whose owner gave `answer`. It goes for the highest.
pub fn preference(answer: &Answer) -> Option<(u32, bool)> {
    match answer.willing() {
        Willing::Unspecified | Willing::No => None,
        Willing::Soon => Some((answer.lanes, false)),
        Willing::Now => Some((answer.lanes, true)),
    }
}

/// The times that a replica lost a lane, or did not claim one that it was handed. After each it rests for longer.
#[derive(Debug, Default)]
pub struct Setbacks {
    rest: Duration,
    rest_ends: Duration,
}

impl Setbacks {
    /// Lanes that are lost together are one setback.
    pub fn note(&mut self, now: Duration) {
        if self.is_resting(now) {
            return;
        }
        if now - self.rest_ends >= REMEMBER_FOR {
            self.rest = Duration::ZERO;
        }
        self.rest = (self.rest * 4).clamp(REST_FIRST, REST_MAX);
        self.rest_ends = now + self.rest;
    }

    /// A replica that rests makes no offers. It still claims a lane that is free.
    pub fn is_resting(&self, now: Duration) -> bool {
        now < self.rest_ends
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const fn secs(count: u64) -> Duration {
        Duration::from_secs(count)
    }

    fn offer(replica: u64, lanes: u32, ready_seconds: u64) -> Offer {
        Offer {
            replica,
            instance: "pod".into(),
            lanes,
            ready_millis: ready_seconds * 1000,
            frame: 100,
            take: false,
        }
    }

    fn ask_with(giver: &mut Giver, lease: &Lease, lanes: u32, offer: &Offer, at: u64) -> Willing {
        let frame = 100;
        let holding = Holding { lanes, frame, lease };
        giver.answer("a", holding, offer, secs(at)).willing()
    }

    fn ask(giver: &mut Giver, lanes: u32, offer: &Offer, at: u64) -> Willing {
        ask_with(giver, &Lease::default(), lanes, offer, at)
    }

    #[test]
    fn a_lane_moves_only_to_a_steady_replica_that_has_two_fewer() {
        let first_answer = |lanes, offer| ask(&mut Giver::new(STEADY_AFTER), lanes, &offer, 0);
        assert_eq!(first_answer(2, offer(1, 0, 10)), Willing::Now);
        assert_eq!(first_answer(1, offer(1, 0, 10)), Willing::No);
        assert_eq!(first_answer(2, offer(1, u32::MAX, u64::MAX / 1000)), Willing::No);
        assert_eq!(first_answer(2, offer(1, 0, 9)), Willing::Soon);
        assert_eq!(first_answer(2, offer(1, 0, 4)), Willing::No);
        let mut lagging = offer(1, 0, 10);
        lagging.frame = 89;
        assert_eq!(first_answer(2, lagging), Willing::No);
    }

    #[test]
    fn a_lane_with_a_backlog_stays() {
        let lease = Lease {
            behind: true,
            ..Lease::default()
        };
        let giver = &mut Giver::new(STEADY_AFTER);
        assert_eq!(ask_with(giver, &lease, 9, &offer(1, 0, 10), 0), Willing::No);
    }

    #[test]
    fn the_replica_with_the_fewest_goes_first_while_it_is_heard() {
        let giver = &mut Giver::new(STEADY_AFTER);
        ask(giver, 6, &offer(1, 0, 6), 0);
        assert_eq!(ask(giver, 6, &offer(2, 3, 60), 2), Willing::Soon);
        assert_eq!(ask(giver, 6, &offer(2, 3, 61), 3), Willing::Now);
    }

    #[test]
    fn a_third_life_must_last_longer_but_namesakes_need_not() {
        let giver = &mut Giver::new(STEADY_AFTER);
        for life in 1..=2 {
            assert_eq!(ask(giver, 4, &offer(life, 0, 10), life * 20), Willing::Now);
            giver.note_handover(&offer(life, 0, 10), secs(life * 20));
        }
        assert_eq!(ask(giver, 4, &offer(3, 0, 10), 60), Willing::No);
        assert_eq!(ask(giver, 4, &offer(3, 0, 120), 170), Willing::Now);

        ask(giver, 4, &offer(1, 1, 190), 200);
        ask(giver, 4, &offer(2, 1, 170), 200);
        assert_eq!(ask(giver, 4, &offer(4, 0, 10), 201), Willing::Now);
    }

    #[test]
    fn each_setback_brings_a_longer_rest_until_they_are_forgotten() {
        let mut setbacks = Setbacks::default();
        let rest_from = |at| {
            setbacks.note(secs(at));
            setbacks.note(secs(at + 1));
            (0..).find(|waited| !setbacks.is_resting(secs(at + waited)))
        };
        assert_eq!(
            [0, 20, 100, 400, 1400, 5000].map(rest_from),
            [15, 60, 240, 900, 900, 15].map(Some)
        );
    }
}
