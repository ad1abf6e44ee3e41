//! `Publish`, and the choice of a lane for the SDK endpoints, which publish too.

use faultgate_core::feed::access::Right;
use faultgate_proto::v1::PublishResponse;

use super::{CallError, Service};
use crate::{
    auth::Caller,
    ingest::{Destination, Payload},
    lanes::Lane,
};

impl Service {
    pub(crate) async fn publish(
        &self,
        caller: &Caller,
        to: &Destination,
        payload: Payload<'_>,
    ) -> Result<PublishResponse, CallError> {
        let lane = self.lane_to_publish_to(caller, &to.lane)?;
        Ok(self.ingest.publish(&caller.grant, lane, to, payload).await?)
    }

    /// The lane called `name`, if the caller may publish to it.
    pub(crate) fn lane_to_publish_to(&self, caller: &Caller, name: &str) -> Result<&Lane, CallError> {
        let grant = caller.needs(Right::Publish)?;
        Ok(self.lane(grant, name)?)
    }
}
