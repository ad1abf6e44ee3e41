//! What a subscriber is told of incidents.
//!
//! One that sees them whole gets the journal's own notices. Any other gets its view from the replica's state, each time
//! that one of its conditions opens, changes or ends.
//!
//! So one that is catching up gets the view as it is now, and may get its end more than once.

use std::collections::{BTreeMap, BTreeSet};

use faultgate_proto::{
    journal::{FeedItem, feed_item::Item},
    v1::{Condition, Incident, IncidentNotice, NoticeKind, Tier},
};

use crate::{
    feed::filter::{Filter, allows},
    state::{IncidentDetail, State},
};

impl Filter {
    /// Whether its subscriber is told of incidents from the state, and not from the feed alone.
    pub fn needs_state_for_incidents(&self) -> bool {
        self.incidents && !self.sees_whole_incidents()
    }

    /// Whether its subscriber gets this notice of a whole incident.
    pub(in crate::feed) fn takes_whole_incident(&self, notice: &IncidentNotice) -> bool {
        let Some(incident) = notice.incident.as_ref().filter(|_| self.incidents) else {
            return false;
        };
        if self.every_end && notice.kind() == NoticeKind::Ended {
            return true;
        }
        self.sees_whole_incidents() && self.takes_origin_of(incident) && self.is_told(notice.kind(), incident)
    }

    /// An incident of tier B may have begun as a warning of tier C, and whoever was told of that must get its end.
    fn is_told(&self, kind: NoticeKind, incident: &Incident) -> bool {
        let may_have_been_told = incident.tier() == Tier::B
            && incident.loudness >= self.min_loudness
            && allows(&self.tiers, &i32::from(Tier::C));
        self.takes_rank_of(incident) || (kind == NoticeKind::Ended && may_have_been_told)
    }
}

/// The incidents in which a filter's conditions have opened, changed or ended, in a stretch of the feed.
#[derive(Default)]
pub(in crate::feed) struct Touched<'a>(BTreeMap<&'a str, Changes<'a>>);

#[derive(Default)]
struct Changes<'a> {
    /// The ids of the conditions that opened.
    opened: BTreeSet<&'a str>,
    /// The last condition that ended.
    ended: Option<&'a Condition>,
}

impl<'a> Touched<'a> {
    pub(in crate::feed) fn note(&mut self, filter: &Filter, item: &'a FeedItem) {
        let Some(Item::Notice(notice)) = &item.item else { return };
        let Some(condition) = &notice.condition else { return };
        let is_news = notice.kind() != NoticeKind::Repeated && !condition.incident_id.is_empty();
        if !is_news || !filter.takes_told_into_incident(condition) {
            return;
        }
        let changes = self.0.entry(&condition.incident_id).or_default();
        match notice.kind() {
            NoticeKind::Opened => drop(changes.opened.insert(&condition.id)),
            NoticeKind::Ended => changes.ended = Some(condition),
            _ => {}
        }
    }

    /// A notice for each of them. `state` must include that stretch, and may be newer.
    pub(in crate::feed) fn take_notices(&mut self, filter: &Filter, state: &State) -> Vec<IncidentNotice> {
        let touched = std::mem::take(&mut self.0).into_iter();
        touched
            .filter_map(|(id, changes)| changes.notice(filter, state, id))
            .collect()
    }
}

impl Changes<'_> {
    fn notice(&self, filter: &Filter, state: &State, id: &str) -> Option<IncidentNotice> {
        let number = state.incident_number(id);
        let view = number.and_then(|number| filter.incident(state, number, IncidentDetail::Totals));
        let Some(incident) = view else {
            return self.bare_end(filter);
        };
        let kind = if incident.ended_at.is_some() {
            // If no condition ended here, the state is ahead, and the end is told with the one that does.
            self.ended?;
            NoticeKind::Ended
        } else if self.ended.is_none() && self.opened.len() >= incident.standing as usize {
            NoticeKind::Opened
        } else {
            NoticeKind::Changed
        };
        filter.is_told(kind, &incident).then(|| IncidentNotice {
            kind: kind.into(),
            incident: Some(incident),
        })
    }

    /// The end of a view of which nothing is kept, from its last condition.
    fn bare_end(&self, filter: &Filter) -> Option<IncidentNotice> {
        let condition = self.ended.filter(|condition| filter.takes_origin_of_told(condition))?;
        let mut incident = Incident {
            id: condition.incident_id.clone(),
            environment: condition.environment.clone(),
            started_at: condition.first_seen,
            last_seen: condition.last_seen,
            ended_at: condition.ended_at,
            end_reason: condition.end_reason,
            tier: condition.tier,
            loudness: condition.loudness,
            title: condition.sample.as_ref().map(|sample| sample.title.clone())?,
            ..Incident::default()
        };
        if filter.viewer.reads_details(&condition.scope) {
            incident.dismissed_by.clone_from(&condition.dismissed_by);
        }
        Some(IncidentNotice {
            kind: NoticeKind::Ended.into(),
            incident: Some(incident),
        })
    }
}
