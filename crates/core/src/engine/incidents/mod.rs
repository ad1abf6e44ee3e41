//! Groups the standing conditions that share a cause into incidents, and keeps those for a while after they end.
//!
//! `members` has how conditions join and leave, `counting` how failures add up, and `room` what goes when the
//! budget is spent. This file has when an incident is told and when it ends.
//!
//! An incident's `ended_at` is when its last condition was over, and not when the quiet had passed. A condition that
//! only expired counts as over at its last failure.

mod cause;
mod counting;
mod members;
mod name;
mod room;
mod share;
mod takeover;

use std::{
    collections::BTreeMap,
    hash::{BuildHasher, Hash},
    mem::take,
};

use faultgate_proto::{
    journal::{Frame, HitKind, IncidentRow, ServiceRow},
    v1::{IncidentNotice, NoticeKind},
};

pub use self::name::cause_name;
use self::share::Share;
pub(super) use self::{
    cause::Cause,
    share::{Count, ShareId},
};
use super::timers::Timers;
use crate::{
    Millis,
    model::names::ConditionNumber,
    state::{IncidentDetail, IncidentTables, Row},
    triage::Policy,
};

/// Subscribers hear no more often than this that an incident's figures have moved.
const REPEAT_EVERY: Millis = 10_000;

#[derive(Debug, Default)]
pub(super) struct Incidents {
    tables: IncidentTables,
    settings: Settings,
    hasher: foldhash::quality::RandomState,
    /// The number of each open incident, by the hash of its cause.
    open: foldhash::HashMap<u64, u64>,
    /// One for each service of each open incident.
    shares: foldhash::HashMap<ShareId, Share>,
    /// How many of those each incident has, and each service.
    services_in: foldhash::HashMap<u64, usize>,
    incidents_of: foldhash::HashMap<String, usize>,
    /// Where the failures of each standing condition are counted.
    share_of: foldhash::HashMap<ConditionNumber, ShareId>,
    /// The shares with failures that their rows lack, and the end of the minute in which those came.
    with_fresh_counts: Vec<ShareId>,
    minute_ends_at: Millis,
    /// The incidents that get a notice when the batch closes.
    queued: BTreeMap<u64, NoticeKind>,
    /// No later than each incident's next repeat, its end, or the end of its retention.
    timers: Timers<u64>,
    /// The part of the rows of totals that belongs to incidents that have ended.
    bytes_of_ended: usize,
}

#[derive(Clone, Copy, Debug, Default)]
struct Settings {
    quiet: Millis,
    retention: Millis,
    budget: usize,
}

impl Settings {
    fn of(policy: &Policy) -> Self {
        Self {
            quiet: policy.rules.incident_quiet.0,
            retention: policy.rules.incident_retention.0,
            budget: usize::try_from(policy.limits.incident_bytes.0).unwrap_or(usize::MAX),
        }
    }
}

impl Incidents {
    pub(super) fn reconfigure(&mut self, policy: &Policy) {
        self.settings = Settings::of(policy);
        for row in self.tables.all() {
            self.timers.set(row.number, due(row, self.settings));
        }
    }

    pub(super) fn get(&self, number: u64) -> Option<&IncidentRow> {
        self.tables.get(number)
    }

    /// The number of the open incident with this cause.
    pub(super) fn find(&self, cause: &Cause<'_>) -> Option<u64> {
        self.open.get(&self.hash_of(cause)).copied()
    }

    /// A service's own share of an open incident.
    pub(super) fn find_share(&self, incident: u64, service: &str) -> Option<ShareId> {
        Some(self.share_id(incident, service)).filter(|id| self.shares.contains_key(id))
    }

    pub(super) fn share_of(&self, condition: ConditionNumber) -> Option<ShareId> {
        self.share_of.get(&condition).copied()
    }

    pub(super) fn next_deadline(&self) -> Option<Millis> {
        self.timers.next().filter(|&due| due < Millis::MAX)
    }

    /// Does what is due for one incident. Returns its number instead if it has been quiet for long enough to end.
    pub(super) fn on_due(&mut self, now: Millis) -> Option<u64> {
        let number = self.timers.pop(now)?;
        let row = self.tables.get(number)?;
        if due(row, self.settings) > now {
            self.schedule(number);
        } else if row.ended {
            self.forget(number);
        } else if ends_at(row, self.settings) <= now {
            return Some(number);
        } else {
            self.enqueue(number, NoticeKind::Repeated);
        }
        None
    }

    /// Whether a frame should follow, because something is to be told or rows have gone.
    pub(super) fn needs_a_frame(&self) -> bool {
        !self.queued.is_empty() || self.tables.incidents.has_changes()
    }

    /// Ends an open incident in which nothing stands, and returns its last notices.
    pub(super) fn end(&mut self, number: u64, salt: u64, now: Millis) -> Vec<IncidentNotice> {
        let Some(row) = self.get(number).filter(|row| !row.ended && row.standing == 0) else {
            return Vec::new();
        };
        self.open.remove(&self.hash_of(Cause::of_row(row)));
        self.move_counts_to_rows(now);
        let mut notices = Vec::new();
        if self.queued.remove(&number) == Some(NoticeKind::Opened) {
            notices.extend(self.notice(number, NoticeKind::Opened, salt, now));
        }
        if let Some(row) = self.tables.incidents.get_mut(&number) {
            row.ended = true;
        }
        notices.extend(self.notice(number, NoticeKind::Ended, salt, now));
        self.put_away_shares(number);
        self.bytes_of_ended += self.bytes_of_totals(number);
        notices
    }

    /// Brings the rows up to date, and returns the notices of the batch that is closing.
    pub(super) fn close_batch(&mut self, salt: u64, now: Millis) -> Vec<IncidentNotice> {
        self.move_counts_to_rows(now);
        self.make_room(now);
        take(&mut self.queued)
            .into_iter()
            .filter_map(|(number, kind)| self.notice(number, kind, salt, now))
            .collect()
    }

    pub(super) fn write_all(&self, checkpoint: &mut Frame) {
        self.tables.write_all(checkpoint);
    }

    pub(super) fn write_changes(&mut self, frame: &mut Frame) {
        self.tables.write_changes(frame);
    }

    /// An opening outranks a change, and a change a repeat.
    fn enqueue(&mut self, number: u64, kind: NoticeKind) {
        let queued = self.queued.entry(number).or_insert(kind);
        if *queued == NoticeKind::Repeated {
            *queued = kind;
        }
    }

    /// An incident's figures have moved.
    fn note_news(&mut self, number: u64, now: Millis) {
        let Some(row) = self.tables.incidents.get_mut(&number) else {
            return;
        };
        let had_news = std::mem::replace(&mut row.has_news, true);
        if now >= row.noticed_at + REPEAT_EVERY {
            self.enqueue(number, NoticeKind::Repeated);
        } else if !had_news {
            self.schedule(number);
        }
    }

    fn notice(&mut self, number: u64, kind: NoticeKind, salt: u64, now: Millis) -> Option<IncidentNotice> {
        let row = self.tables.incidents.get_mut(&number)?;
        row.noticed_at = now;
        row.has_news = false;
        self.timers.set(number, due(row, self.settings));
        Some(IncidentNotice {
            kind: kind.into(),
            incident: self.tables.view(number, salt, IncidentDetail::Totals),
        })
    }

    fn schedule(&mut self, number: u64) {
        // One that is queued is scheduled when it gets its notice.
        if let Some(row) = self.tables.get(number).filter(|_| !self.queued.contains_key(&number)) {
            self.timers.set_no_later_than(number, due(row, self.settings));
        }
    }

    /// Makes the share for a row of an open incident.
    fn keep_at_hand(&mut self, row: &ServiceRow) -> ShareId {
        let key = row.key();
        let mut share = Share {
            key: key.clone(),
            codes: row.codes.clone(),
            ..Share::default()
        };
        for (kind, count) in [(HitKind::Scope, row.scopes), (HitKind::Instance, row.instances)] {
            let names = share.names(kind);
            names.count = count.unwrap_or_default();
            for hit in self.tables.hits(key.incident, &key.service, kind) {
                names.insert(&hit.key().name);
            }
        }
        let id = self.share_id(key.incident, &key.service);
        self.shares.insert(id, share);
        *self.services_in.entry(key.incident).or_default() += 1;
        *self.incidents_of.entry(key.service).or_default() += 1;
        id
    }

    fn put_away_shares(&mut self, incident: u64) {
        self.services_in.remove(&incident);
        for key in self.tables.services(incident).map(Row::key) {
            self.shares.remove(&self.share_id(incident, &key.service));
            if let Some(count @ 2..) = self.incidents_of.remove(&key.service) {
                self.incidents_of.insert(key.service, count - 1);
            }
        }
    }

    fn share_id(&self, incident: u64, service: &str) -> ShareId {
        ShareId(self.hash_of((incident, service)))
    }

    fn hash_of(&self, value: impl Hash) -> u64 {
        self.hasher.hash_one(value)
    }
}

/// When an open incident ends if nothing stands in it again.
fn ends_at(row: &IncidentRow, settings: Settings) -> Millis {
    match row.standing {
        0 => row.quiet_since.saturating_add(settings.quiet),
        _ => Millis::MAX,
    }
}

/// When it is next told, ends or is forgotten.
fn due(row: &IncidentRow, settings: Settings) -> Millis {
    if row.ended {
        row.quiet_since.saturating_add(settings.retention)
    } else if row.has_news {
        ends_at(row, settings).min(row.noticed_at + REPEAT_EVERY)
    } else {
        ends_at(row, settings)
    }
}
