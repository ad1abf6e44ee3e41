//! What one caller sees of a lane's incidents.
//!
//! A filter that takes the whole lane sees an incident as the engine keeps it. Any other gets a view of its own, in
//! which every figure comes from the services or conditions that the filter takes.
//!
//! Such a view ends when none of its own conditions stands, and opens again under the same id if another joins. The
//! id is shared, so a tenant can tell that two of its conditions were in one incident, but not who else was.

mod from_conditions;
mod notices;

use faultgate_proto::v1::{Condition, Incident, ListIncidentsRequest, SubscribeRequest};

pub(super) use self::notices::Touched;
use super::filter::{Filter, InvalidFilter, allows};
use crate::{
    model::names::Code,
    state::{Environment, IncidentDetail, Member, State},
    triage::Triage,
};

impl Filter {
    /// The filter of a listing of incidents.
    pub fn of_incidents(triage: &Triage, request: &ListIncidentsRequest) -> Result<Self, InvalidFilter> {
        let filter = SubscribeRequest {
            services: request.services.clone(),
            scope: request.scope.clone(),
            dependencies: request.dependencies.clone(),
            environments: request.environments.clone(),
            ..SubscribeRequest::default()
        };
        Self::with_names_of(triage, &filter)
    }

    /// Whether it sees each incident as the whole lane does, or not at all.
    pub fn sees_whole_incidents(&self) -> bool {
        self.services.is_empty() && !self.splits_services()
    }

    /// What it sees of the incident with this number, whatever its tier and loudness.
    pub fn incident(&self, state: &State, number: u64, detail: IncidentDetail) -> Option<Incident> {
        let salt = state.summary.salt;
        let view = if self.sees_whole_incidents() {
            state.incidents.view(number, salt, detail)
        } else if !self.splits_services() && state.incidents.keeps_apart(number, &self.services) {
            state.incidents.view_of_services(number, salt, &self.services, detail)
        } else {
            from_conditions::view(self, state, number, detail)
        };
        view.filter(|incident| self.takes_origin_of(incident))
    }

    /// The conditions that it sees of that incident, oldest first. The viewer's grant has yet to cut them down.
    pub fn conditions_of_incident<'a>(
        &self,
        state: &'a State,
        number: u64,
    ) -> impl ExactSizeIterator<Item = Condition> + use<'a> {
        let mut members = self.members(state, number);
        members.sort_unstable_by_key(|member| member.description.number);
        members.into_iter().map(|member| member.view(state.summary.salt))
    }

    /// The incidents with which its subscription starts.
    pub(super) fn open_incidents(&self, state: &State) -> Vec<Incident> {
        if !self.incidents {
            return Vec::new();
        }
        let open = state.incidents.all().filter(|row| !row.ended);
        let views = open.filter_map(|row| self.incident(state, row.number, IncidentDetail::Totals));
        let wanted = |view: &Incident| view.ended_at.is_none() && self.takes_rank_of(view);
        views.filter(wanted).collect()
    }

    fn members<'a>(&self, state: &'a State, number: u64) -> Vec<Member<'a>> {
        let is_seen = |member: &Member<'_>| self.takes_into_incident(member.description);
        state.members(number).filter(is_seen).collect()
    }

    /// Whether it may take some conditions of a service and leave others.
    fn splits_services(&self) -> bool {
        self.scope.as_ref().is_some_and(|scope| !scope.is_empty()) || self.names_kinds()
    }

    /// Whether it asks for only some codes or categories.
    fn names_kinds(&self) -> bool {
        !self.codes.is_empty() || !self.categories.is_empty()
    }

    /// A view has no dependency that its viewer may not see, so such a one matches nothing.
    fn takes_origin_of(&self, incident: &Incident) -> bool {
        let has_environment = |code| {
            let environment = Environment::of(&incident.environment, Code::stored(code), false);
            environment.is_among(&self.environments)
        };
        let codes = incident.services.iter().flat_map(|service| &service.codes);
        allows(&self.dependencies, &incident.dependency)
            && (has_environment("") || codes.map(String::as_str).any(has_environment))
    }

    /// Whether its worst tier and loudness pass.
    fn takes_rank_of(&self, incident: &Incident) -> bool {
        incident.loudness >= self.min_loudness && allows(&self.tiers, &incident.tier)
    }
}
