//! Reporting over gRPC.

use faultgate_proto::v1::PublishRequest;
use prost::Message;

use crate::{
    error::SetupError,
    gateway::Gateway,
    names::Route,
    queue::Refusal,
    refusal,
    reporter::{Builder, Reporter},
    sender::{Fault, PublishError, Transport},
};

impl Builder {
    /// Reports through a gateway or sidecar, which answers once the input stream has stored each batch.
    pub fn grpc(self, gateway: Gateway) -> Result<Reporter, SetupError> {
        self.start(|route| Grpc { gateway, route })
    }
}

struct Grpc {
    gateway: Gateway,
    route: Route,
}

impl Transport for Grpc {
    async fn publish(&self, id: &str, batch: &[u8]) -> Result<(), PublishError> {
        // A `RecordBatch` is encoded as a `PublishRequest` that has only records.
        let mut request = PublishRequest::decode(batch).map_err(|error| PublishError::Failed(error.to_string()))?;
        request.lane = self.route.lane.clone();
        request.service = self.route.service.clone();
        request.id = id.into();
        match self.gateway.publish(request).await {
            Ok(response) if response.refused == 0 => Ok(()),
            Ok(response) => {
                let refusal = Refusal {
                    records: response.refused.into(),
                    reason: refusal::reason_for(response.first_refused, batch),
                };
                Err(PublishError::Permanent(Fault::RecordsRefused(refusal)))
            }
            Err(status) => Err(refusal::judge(&status, batch)),
        }
    }
}
