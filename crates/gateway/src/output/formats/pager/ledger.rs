//! What a receiver has heard of each loud incident, beside what is true now. The difference is the news.
//!
//! Only the latest word on an incident is kept, so a receiver that was away gets no stale messages. What it has heard
//! goes into the journal as marks, from which the next owner goes on.
//!
//! A page is recorded before it is sent, so the next owner resolves every page that the last one opened. Slack hears
//! nothing when an incident only stops being loud, so that one which flaps does not fill the channel. If a changed
//! filter no longer takes an incident, its page is resolved, and Slack hears that it is no longer followed.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use faultgate_proto::v1::{EndReason, Incident, Loudness};
use tokio::time::Instant;

use super::{
    mark::{self, Heard, Kind},
    summary::Summary,
};

/// Bad news waits this long, so that an outage that is still spreading makes one message.
pub(super) const GATHER: Duration = Duration::from_secs(3);
/// News that is due this soon goes along with news that is due now.
const EARLY: Duration = Duration::from_secs(1);
/// An incident is worse once it has this many times the reach that the receiver last heard of.
const SPREAD: usize = 5;
/// Each takes under 2 KiB. Past this, those that ended before the receiver took a message about them are forgotten.
pub(super) const ENTRIES_MAX: usize = 2000;

/// One thing to tell.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct News {
    pub change: Change,
    pub summary: Summary,
}

/// In the order of urgency.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Change {
    Loud,
    Worse,
    Over,
    /// The output's filter no longer takes it, or the lane no longer has it.
    Dropped,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Stage {
    Loud,
    Calm,
    Ended,
    Dropped,
}

struct Entry {
    heard: Heard,
    stage: Stage,
    summary: Summary,
    /// Set while there is news.
    due: Option<Instant>,
}

pub(super) struct Ledger {
    kind: Kind,
    min_loudness: Loudness,
    /// How long an end must last before a chat hears of it.
    end_wait: Duration,
    entries: BTreeMap<String, Entry>,
}

impl Ledger {
    /// Goes on from the marks of the last owner. Those of another format, which once had this name, are ignored.
    pub(super) fn new(kind: Kind, min_loudness: Loudness, end_wait: Duration, marks: &BTreeSet<String>) -> Self {
        let mut entries = BTreeMap::new();
        for (id, heard) in marks.iter().filter_map(|mark| mark::read(kind, mark)) {
            let incident = Incident {
                id: id.into(),
                ..Incident::default()
            };
            entries.insert(id.into(), Entry::new(heard, Stage::Dropped, &incident));
        }
        Self {
            kind,
            min_loudness,
            end_wait,
            entries,
        }
    }

    /// Takes in the latest word on an incident.
    pub(super) fn note(&mut self, incident: &Incident) {
        let stage = self.stage_of(incident);
        if let Some(entry) = self.entries.get_mut(&incident.id) {
            entry.stage = stage;
            entry.summary = Summary::of(incident);
        } else if stage == Stage::Loud {
            let entry = Entry::new(Heard::Nothing, stage, incident);
            self.entries.insert(incident.id.clone(), entry);
        }
    }

    /// Takes only the figures of an incident from the state, which may be ahead of the feed.
    pub(super) fn refresh(&mut self, incident: &Incident) {
        let stage = self.stage_of(incident);
        if self.entries.get(&incident.id).is_some_and(|entry| entry.stage == stage) {
            self.note(incident);
        }
    }

    /// Takes in all open incidents, after a time in which notices may have been missed. `find` looks up the others.
    pub(super) fn reconcile(&mut self, open: &[Incident], find: impl Fn(&str) -> Option<Incident>) {
        for (id, entry) in &mut self.entries {
            if entry.stage == Stage::Ended {
                continue;
            }
            entry.stage = Stage::Dropped;
            if let Some(incident) = find(id) {
                entry.summary = Summary::of(&incident);
                if incident.ended_at.is_some() {
                    entry.stage = Stage::Ended;
                }
            }
        }
        for incident in open {
            self.note(incident);
        }
    }

    /// Gives each piece of news its time, and forgets what is done with. Returns how much news was lost to the cap.
    pub(super) fn schedule(&mut self, now: Instant) -> usize {
        for entry in self.entries.values_mut() {
            entry.due = match entry.change(self.kind) {
                None => None,
                Some(Change::Over) if entry.may_come_back(self.kind) => entry.due.or(Some(now + self.end_wait)),
                Some(Change::Over) => Some(entry.due.unwrap_or(now).min(now + GATHER)),
                Some(_) => Some(entry.due.unwrap_or(now + GATHER).min(now + GATHER)),
            };
            if entry.heard == Heard::Over && entry.due.is_some() {
                entry.heard = Heard::Nothing;
            }
        }
        let all_is_told = self.all_is_told(now);
        self.entries.retain(|_, entry| match entry.heard {
            Heard::Nothing | Heard::Maybe => entry.due.is_some(),
            Heard::Loud { .. } => true,
            Heard::Over => !all_is_told,
        });

        let mut excess = self.entries.len().saturating_sub(ENTRIES_MAX);
        let mut lost = 0;
        self.entries.retain(|_, entry| {
            let is_open_at_receiver = matches!(entry.heard, Heard::Loud { .. });
            if excess == 0 || entry.stage != Stage::Ended || is_open_at_receiver {
                return true;
            }
            excess -= 1;
            lost += usize::from(entry.due.is_some());
            false
        });
        lost
    }

    /// `None` if the receiver has heard everything.
    pub(super) fn next_due(&self) -> Option<Instant> {
        self.entries.values().filter_map(|entry| entry.due).min()
    }

    /// An end that has yet to last does not count, since the next owner finds it again from its mark.
    pub(super) fn all_is_told(&self, now: Instant) -> bool {
        self.next_due().is_none_or(|due| due > now + GATHER)
    }

    /// The news to send now: the most urgent first, and then the widest.
    pub(super) fn due(&self, now: Instant) -> Vec<News> {
        let mut news = Vec::new();
        for entry in self.entries.values() {
            if entry.due.is_some_and(|due| due <= now + EARLY)
                && let Some(change) = entry.change(self.kind)
            {
                let summary = entry.summary.clone();
                news.push(News { change, summary });
            }
        }
        news.sort_by_key(|one| (one.change, std::cmp::Reverse(one.summary.services)));
        news
    }

    /// Notes that a request with this news is about to be made.
    pub(super) fn sending(&mut self, news: &News) {
        if let Some(entry) = self.entries.get_mut(&news.summary.id)
            && entry.heard == Heard::Nothing
        {
            entry.heard = Heard::Maybe;
        }
    }

    /// Notes that this news needs no further try.
    pub(super) fn sent(&mut self, News { change, summary }: &News) {
        let Some(entry) = self.entries.get_mut(&summary.id) else {
            return;
        };
        entry.due = None;
        entry.heard = match change {
            Change::Loud | Change::Worse => Heard::Loud {
                tier: summary.tier,
                reach: summary.reach(),
            },
            Change::Over | Change::Dropped => Heard::Over,
        };
    }

    /// What the next owner needs to know.
    pub(super) fn marks(&self) -> BTreeSet<String> {
        self.entries.keys().filter_map(|id| self.mark_of(id)).collect()
    }

    pub(super) fn mark_of(&self, id: &str) -> Option<String> {
        Some(mark::write(self.kind, id, self.entries.get(id)?.heard))
    }

    fn stage_of(&self, incident: &Incident) -> Stage {
        let is_loud = match self.min_loudness {
            Loudness::Notify => incident.paging,
            least => incident.standing > 0 && incident.loudness() >= least,
        };
        if incident.ended_at.is_some() {
            Stage::Ended
        } else if is_loud {
            Stage::Loud
        } else {
            Stage::Calm
        }
    }
}

impl Entry {
    fn new(heard: Heard, stage: Stage, incident: &Incident) -> Self {
        Self {
            heard,
            stage,
            summary: Summary::of(incident),
            due: None,
        }
    }

    /// Whether its end may be only a pause in what a chat has heard of.
    fn may_come_back(&self, kind: Kind) -> bool {
        let is_known = matches!(self.heard, Heard::Loud { .. });
        kind == Kind::Chat && is_known && self.summary.end_reason != EndReason::Dismissed
    }

    /// What the receiver has yet to hear.
    fn change(&self, kind: Kind) -> Option<Change> {
        match (self.heard, self.stage, kind) {
            (Heard::Loud { tier, reach }, Stage::Loud, _) => {
                // Tier A has the lowest number.
                let is_worse = self.summary.tier < tier || self.summary.reach() >= reach.max(1) * SPREAD;
                is_worse.then_some(Change::Worse)
            }
            (_, Stage::Loud, _) => Some(Change::Loud),
            (Heard::Over, _, _) => None,

            // Nobody is woken for what is over, but a page that may be open is closed.
            (Heard::Nothing, _, Kind::Page) => None,
            (_, Stage::Dropped, Kind::Page) => Some(Change::Dropped),
            (_, _, Kind::Page) => Some(Change::Over),

            (_, Stage::Ended, Kind::Chat) => Some(Change::Over),
            (Heard::Loud { .. }, Stage::Calm, Kind::Chat) => None,
            (_, Stage::Calm, Kind::Chat) => Some(Change::Loud),
            (Heard::Loud { .. }, Stage::Dropped, Kind::Chat) => Some(Change::Dropped),
            (_, Stage::Dropped, Kind::Chat) => None,
        }
    }
}
