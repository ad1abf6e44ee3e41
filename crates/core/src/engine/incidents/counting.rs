//! Failures are counted in a service's share, and from there in the rows.

use std::mem::take;

use faultgate_proto::{
    journal::{HitKey, HitKind, HitRow, MinuteKey, MinuteRow},
    v1::Tier,
};

use super::{
    Incidents,
    share::{ByTier, Count, ShareId},
};
use crate::{
    Millis,
    state::counts::{MINUTE, minute_of},
};

impl Incidents {
    /// Counts one failure. This is the whole cost of a repeat.
    pub(crate) fn count(&mut self, id: ShareId, tier: Tier, scope: &str, now: Millis) {
        // All fresh counts are of one minute.
        if now >= self.minute_ends_at {
            self.move_counts_to_rows(now);
            self.minute_ends_at = minute_of(now) + MINUTE;
        }
        let Some(share) = self.shares.get_mut(&id) else { return };
        if share.fresh.failures == 0 {
            self.with_fresh_counts.push(id);
        }
        share.fresh.add_one(now);
        share.fresh_by_tier.add(tier, 1);
        if scope.is_empty() {
            return;
        }
        let scopes = &mut share.scopes;
        if let Some(count) = scopes.fresh.get_mut(scope) {
            count.add_one(now);
        } else if !scopes.count.capped || scopes.has_room_for(scope) {
            self.add_hit(id, HitKind::Scope, scope, Count::at(now, 1));
        }
    }

    /// Says that the failure that was just counted came from an instance. Returns false, and does
    /// nothing, if that has no row yet.
    pub(crate) fn count_in_known_instance(&mut self, id: ShareId, instance: &str, now: Millis) -> bool {
        let Some(share) = self.shares.get_mut(&id) else {
            return true;
        };
        let instances = &mut share.instances;
        match instances.fresh.get_mut(instance) {
            Some(count) => count.add_one(now),
            None => return false,
        }
        true
    }

    /// Adds to the row of a scope or an instance, and makes that row if there is room.
    pub(crate) fn add_hit(&mut self, id: ShareId, kind: HitKind, name: &str, count: Count) {
        let Some(share) = self.shares.get_mut(&id).filter(|_| !name.is_empty()) else {
            return;
        };
        let names = share.names(kind);
        let is_new = !names.fresh.contains_key(name);
        if is_new && !names.has_room_for(name) {
            return self.note_unnamed(id, kind);
        }
        if is_new {
            names.insert(name);
            names.count.count += 1;
        }
        let key = HitKey {
            incident: share.key.incident,
            service: share.key.service.clone(),
            kind: kind.into(),
            name: name.into(),
        };
        match self.tables.hits.get_mut(&key) {
            Some(row) => count.add_to(&mut row.total, &mut row.first_seen, &mut row.last_seen),
            None => {
                self.tables.hits.put(HitRow {
                    key: Some(key),
                    total: count.failures,
                    first_seen: count.first_seen,
                    last_seen: count.last_seen,
                });
                self.store_hit_counts(id);
            }
        }
    }

    /// Says that a scope or an instance may have been hit that has no row.
    pub(crate) fn note_unnamed(&mut self, id: ShareId, kind: HitKind) {
        if let Some(names) = self.shares.get_mut(&id).map(|share| share.names(kind))
            && !names.count.capped
        {
            names.count.capped = true;
            self.store_hit_counts(id);
        }
    }

    /// Adds failures from before the service was in the incident. They go to the minute of the first.
    pub(crate) fn add_earlier(&mut self, id: ShareId, tier: Tier, count: Count, now: Millis) {
        let mut by_tier = ByTier::default();
        by_tier.add(tier, count.failures);
        if count.failures > 0 {
            self.add_to_rows(id, count, by_tier, now);
        }
    }

    pub(crate) fn move_counts_to_rows(&mut self, now: Millis) {
        for id in take(&mut self.with_fresh_counts) {
            let Some(share) = self.shares.get_mut(&id) else {
                continue;
            };
            let mut key = HitKey {
                incident: share.key.incident,
                service: share.key.service.clone(),
                ..HitKey::default()
            };
            for kind in [HitKind::Scope, HitKind::Instance] {
                key.set_kind(kind);
                let names = share.names(kind).fresh.iter_mut();
                for (name, count) in names.filter(|(_, count)| count.failures > 0) {
                    (**name).clone_into(&mut key.name);
                    if let Some(row) = self.tables.hits.get_mut(&key) {
                        take(count).add_to(&mut row.total, &mut row.first_seen, &mut row.last_seen);
                    }
                }
            }
            let (count, by_tier) = (take(&mut share.fresh), take(&mut share.fresh_by_tier));
            self.add_to_rows(id, count, by_tier, now);
        }
    }

    pub(super) fn store_hit_counts(&mut self, id: ShareId) {
        if let Some(share) = self.shares.get(&id)
            && let Some(row) = self.tables.services.get_mut(&share.key)
        {
            row.scopes = Some(share.scopes.count);
            row.instances = Some(share.instances.count);
        }
    }

    fn add_to_rows(&mut self, id: ShareId, count: Count, by_tier: ByTier, now: Millis) {
        let Some(key) = self.shares.get(&id).map(|share| &share.key) else {
            return;
        };
        let number = key.incident;
        let (Some(incident), Some(service)) = (
            self.tables.incidents.get_mut(&number),
            self.tables.services.get_mut(key),
        ) else {
            return;
        };
        count.add_to(&mut incident.total, &mut incident.started_at, &mut incident.last_seen);
        count.add_to(&mut service.total, &mut service.first_seen, &mut service.last_seen);

        let whole = MinuteKey {
            incident: number,
            service: String::new(),
            time: minute_of(count.first_seen),
        };
        let own = (!service.without_minutes).then(|| MinuteKey {
            service: key.service.clone(),
            ..whole.clone()
        });
        for key in own.into_iter().chain([whole]) {
            self.add_to_minute(key, by_tier);
        }
        self.note_news(number, now);
    }

    fn add_to_minute(&mut self, key: MinuteKey, by_tier: ByTier) {
        match self.tables.minutes.get_mut(&key) {
            Some(row) => {
                row.tier_a += by_tier.a;
                row.tier_b += by_tier.b;
                row.tier_c += by_tier.c;
            }
            None => self.tables.minutes.put(MinuteRow {
                key: Some(key),
                tier_a: by_tier.a,
                tier_b: by_tier.b,
                tier_c: by_tier.c,
            }),
        }
    }
}
