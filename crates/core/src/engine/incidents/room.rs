//! Keeps the incidents within `limits.incident_bytes`.
//!
//! The totals of open incidents never make way. So they get no new rows past three quarters of the budget,
//! and a little later no more codes or words.
//! `make_room` lists what does make way, in order.

use std::cmp::Reverse;

use faultgate_proto::journal::{EndedKey, HitKey, HitKind, MinuteKey, ServiceKey};

use super::{Incidents, share::tenant_of};
use crate::{Millis, state::Row};

/// Held back for each open incident, which must always be able to get a row for the service `_other`.
const BYTES_FOR_OTHER_SERVICES: usize = 512;

/// One row of detail, with what decides how long it stays.
struct Detail<'a> {
    row: DetailRow,
    bytes: usize,
    /// Empty for the minutes of a whole incident.
    service: &'a str,
    tenant: &'a str,
    incident: u64,
    has_ended: bool,
    /// Among the rows of one tenant in one incident, the least goes first.
    worth: (bool, u64),
}

enum DetailRow {
    Minute(MinuteKey),
    Hit(HitKey),
    EndedCondition(EndedKey),
}

/// Why a row of detail is to go. The first in this order goes first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Turn {
    /// Its service has this many bytes of better rows, which is more than a quarter of the budget.
    NoisyService(Reverse<usize>),
    /// By the incident's number, so the oldest first, and then as in an open one.
    EndedIncident(u64, Reverse<usize>),
    /// The service that has the most gives way first.
    OpenIncident(Reverse<usize>),
}

impl Incidents {
    /// If the rows are over the budget, drops some, and an eighth more so that this is rare.
    #[inline]
    pub(crate) fn make_room(&mut self, now: Millis) {
        let budget = self.settings.budget;
        // After the budget was lowered, there may be nothing left that can go.
        if self.tables.bytes() <= budget.max(self.bytes_of_open() + budget / 8) {
            return;
        }
        self.move_counts_to_rows(now);
        self.forget_ended_while(|incidents| incidents.bytes_of_ended > budget / 2);
        self.drop_minutes_of_services();
        self.drop_detail();
        self.forget_ended_while(Self::needs_room);
    }

    pub(super) fn is_full_of_open_incidents(&self) -> bool {
        self.bytes_promised_to_open() >= self.settings.budget / 4 * 3
    }

    /// Whether the row of a service may still grow by a code, a title or an error.
    pub(super) fn has_room_for_words(&self) -> bool {
        self.bytes_promised_to_open() < self.settings.budget / 16 * 13
    }

    pub(super) fn is_half_full_of_open_incidents(&self) -> bool {
        self.bytes_of_open() >= self.settings.budget / 8 * 3
    }

    /// The bytes of one incident's own row and those of its services.
    pub(super) fn bytes_of_totals(&self, incident: u64) -> usize {
        let services: usize = self.tables.services(incident).map(Row::bytes).sum();
        services + self.tables.get(incident).map_or(0, Row::bytes)
    }

    /// Drops all rows of an incident that has ended.
    pub(super) fn forget(&mut self, incident: u64) {
        self.bytes_of_ended -= self.bytes_of_totals(incident);
        self.timers.cancel(&incident);
        self.tables.drop_incident(incident);
    }

    fn bytes_of_open(&self) -> usize {
        self.tables.bytes_of_totals() - self.bytes_of_ended
    }

    fn bytes_promised_to_open(&self) -> usize {
        self.bytes_of_open() + self.open.len() * BYTES_FOR_OTHER_SERVICES
    }

    fn needs_room(&self) -> bool {
        self.tables.bytes() > self.settings.budget / 8 * 7
    }

    /// The service with the most incidents loses its oldest, so one that flaps pushes out only its own.
    fn forget_ended_while(&mut self, is_needed: impl Fn(&Self) -> bool) {
        if !is_needed(self) {
            return;
        }
        let ended: Vec<_> = self.tables.all().filter(|row| row.ended).collect();
        let mut newer_by_service: foldhash::HashMap<&str, usize> = Default::default();
        let mut turns = Vec::new();
        for row in ended.into_iter().rev() {
            let worst_hit = self.tables.services(row.number).max_by_key(|service| service.total);
            let service = worst_hit.and_then(|service| service.key.as_ref());
            let newer = newer_by_service
                .entry(service.map_or("", |key| &key.service))
                .or_default();
            turns.push((Reverse(*newer), row.number));
            *newer += 1;
        }
        turns.sort_unstable();
        for (_, incident) in turns {
            if is_needed(self) {
                self.forget(incident);
            }
        }
    }

    /// A service loses all its minutes in an incident at once, since some of them would draw a false picture.
    fn drop_minutes_of_services(&mut self) {
        let with_minutes = self.tables.services.range(..).filter(|row| !row.without_minutes);
        for key in with_minutes.map(Row::key).collect::<Vec<_>>() {
            if !self.needs_room() {
                return;
            }
            let minutes = self.tables.minutes(key.incident, &key.service);
            for minute in minutes.map(Row::key).collect::<Vec<_>>() {
                self.tables.minutes.take(&minute);
            }
            if let Some(row) = self.tables.services.get_mut(&key) {
                row.without_minutes = true;
            }
        }
    }

    fn drop_detail(&mut self) {
        if !self.needs_room() {
            return;
        }
        for row in in_turn(self.details(), self.settings.budget / 4) {
            match row {
                _ if !self.needs_room() => return,
                DetailRow::Minute(key) => _ = self.tables.minutes.take(&key),
                DetailRow::EndedCondition(key) => _ = self.tables.ended_conditions.take(&key),
                DetailRow::Hit(key) => self.drop_hit(key),
            }
        }
    }

    fn drop_hit(&mut self, key: HitKey) {
        self.tables.hits.take(&key);
        let id = self.share_id(key.incident, &key.service);
        if let Some(share) = self.shares.get_mut(&id) {
            share.names(key.kind()).remove(&key.name);
            return self.store_hit_counts(id);
        }
        let kind = key.kind();
        let HitKey { incident, service, .. } = key;
        if let Some(row) = self.tables.services.get_mut(&ServiceKey { incident, service }) {
            let count = match kind {
                HitKind::Instance => &mut row.instances,
                HitKind::Scope | HitKind::Unspecified => &mut row.scopes,
            };
            count.get_or_insert_default().full = true;
        }
    }

    fn details(&self) -> Vec<Detail<'_>> {
        let has_ended = |incident| self.tables.get(incident).is_none_or(|row| row.ended);
        let minutes = self.tables.minutes.range(..).filter_map(|row| {
            let key = row.key.as_ref()?;
            Some(Detail {
                row: DetailRow::Minute(key.clone()),
                bytes: row.bytes(),
                service: &key.service,
                tenant: "",
                incident: key.incident,
                has_ended: has_ended(key.incident),
                worth: (false, key.time),
            })
        });
        let hits = self.tables.hits.range(..).filter_map(|row| {
            let key = row.key.as_ref()?;
            Some(Detail {
                row: DetailRow::Hit(key.clone()),
                bytes: row.bytes(),
                service: &key.service,
                tenant: tenant_of(if key.kind() == HitKind::Scope { &key.name } else { "" }),
                incident: key.incident,
                has_ended: has_ended(key.incident),
                worth: (true, row.total),
            })
        });
        let ended_conditions = self.tables.ended_conditions.range(..).filter_map(|row| {
            let description = row.description.as_ref()?;
            Some(Detail {
                row: DetailRow::EndedCondition(row.key()),
                bytes: row.bytes(),
                service: &description.service,
                tenant: tenant_of(&description.scope),
                incident: description.incident,
                has_ended: has_ended(description.incident),
                worth: (false, row.ended_at),
            })
        });
        minutes.chain(hits).chain(ended_conditions).collect()
    }
}

/// The rows in the order in which they make way. `fair_share` is what one service may keep while others lose rows.
fn in_turn(mut details: Vec<Detail<'_>>, fair_share: usize) -> Vec<DetailRow> {
    // Each tenant's best row in an incident ranks before any tenant's second best.
    details.sort_by_key(|detail| Reverse(detail.worth));
    let mut better_by_tenant: foldhash::HashMap<_, usize> = Default::default();
    let mut ranked = Vec::new();
    for detail in details {
        let better = better_by_tenant
            .entry((detail.incident, detail.service, detail.tenant))
            .or_default();
        ranked.push(((detail.has_ended, Reverse(detail.incident), *better), detail));
        *better += 1;
    }
    ranked.sort_by_key(|&(rank, _)| rank);

    let mut bytes_by_service: foldhash::HashMap<&str, usize> = Default::default();
    let mut turns = Vec::new();
    for (_, detail) in ranked {
        let held = bytes_by_service.entry(detail.service).or_default();
        *held += detail.bytes;
        let turn = if *held > fair_share {
            Turn::NoisyService(Reverse(*held))
        } else if detail.has_ended {
            Turn::EndedIncident(detail.incident, Reverse(*held))
        } else {
            Turn::OpenIncident(Reverse(*held))
        };
        turns.push((turn, detail.row));
    }
    turns.sort_by(|(one, _), (other, _)| one.cmp(other));
    turns.into_iter().map(|(_, row)| row).collect()
}
