//! `ListCounts`: a lane's failures by tier and minute.

use faultgate_core::feed::{self, Filter, access::Right};
use faultgate_proto::{
    Duration,
    v1::{ListCountsRequest, ListCountsResponse, SubscribeRequest},
};

use super::{CallError, Service, reading::read};
use crate::auth::Caller;

impl Service {
    pub(crate) async fn list_counts(
        &self,
        caller: &Caller,
        request: ListCountsRequest,
    ) -> Result<ListCountsResponse, CallError> {
        let grant = caller.needs(Right::Subscribe)?;
        let lane = self.lane(grant, &request.lane)?;
        if !grant.scope.is_empty() {
            return Err(CallError::CountsOfOtherScopes);
        }
        let asked = SubscribeRequest {
            services: request.services,
            ..Default::default()
        };
        let mut services = Filter::new(&asked)?.shown_to(grant)?.services;
        // A token may name a service twice, which must not count it twice.
        services.sort_unstable();
        services.dedup();
        let span = request.since.map(Duration::millis);
        let now = lane.time();
        read(lane, |state| feed::list_counts(state, &services, span, now)).await
    }
}
