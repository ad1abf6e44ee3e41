//! The connection to a gateway or sidecar, and reporting over it.

use std::time::Duration;

use faultgate_proto::v1::{
    DismissConditionRequest, PublishRequest, RelayActionRequest, RelayedAction, SubscribeRequest,
    gateway_service_client::GatewayServiceClient,
};
use futures_util::StreamExt;
use prost::Message;
use tonic::{
    Request, Status,
    metadata::AsciiMetadataValue,
    transport::{Channel, Endpoint},
};

use crate::{
    Builder, Reporter, SetupError, Subscriber, failure,
    names::Route,
    queue::Refusal,
    refusal,
    sender::{Fault, PublishError, Transport},
};

const CALL_TIMEOUT: Duration = Duration::from_secs(10);

/// A gateway's gRPC API. It connects on first use and again after a break. Clones share the connection.
#[derive(Clone, Debug)]
pub struct Gateway {
    channel: Channel,
    authorization: Option<AsciiMetadataValue>,
}

impl Gateway {
    /// The gateway at a plain-text URL, such as a sidecar's `http://127.0.0.1:7477`.
    pub fn new(url: &str) -> Result<Self, SetupError> {
        if !url.starts_with("http://") {
            return Err(SetupError::Address(
                "expected http://HOST:PORT; for TLS use Gateway::from_channel".into(),
            ));
        }
        let endpoint =
            Endpoint::from_shared(url.to_owned()).map_err(|error| SetupError::Address(failure(&error).message))?;
        tokio::runtime::Handle::try_current().map_err(|_| SetupError::NoRuntime)?;
        let endpoint = endpoint
            .connect_timeout(Duration::from_secs(3))
            .keep_alive_timeout(Duration::from_secs(10));
        Ok(Self::from_channel(
            endpoint
                .http2_keep_alive_interval(Duration::from_secs(10))
                .connect_lazy(),
        ))
    }

    /// The gateway behind a channel of your own, with TLS for example.
    pub fn from_channel(channel: Channel) -> Self {
        Self {
            channel,
            authorization: None,
        }
    }

    /// Sends a bearer token with every call.
    pub fn token(self, token: &str) -> Result<Self, SetupError> {
        let mut value: AsciiMetadataValue = format!("Bearer {}", token.trim())
            .parse()
            .map_err(|_| SetupError::Token)?;
        value.set_sensitive(true);
        Ok(Self {
            authorization: Some(value),
            ..self
        })
    }

    /// Follows the feed. The first call of [`Subscriber::next`] connects.
    pub fn subscribe(&self, request: SubscribeRequest) -> Subscriber {
        let gateway = self.clone();
        Subscriber::new(request, move |request| {
            let (mut stub, request) = (gateway.stub(), gateway.request(request));
            Box::pin(async move { Ok(stub.subscribe(request).await?.into_inner().boxed()) })
        })
    }

    /// Sends a chosen action to the condition's producer. It is tried once, for up to 10 s.
    pub async fn relay_action(&self, request: RelayActionRequest) -> Result<RelayedAction, Status> {
        let response = self.stub().relay_action(self.timed(request)).await?;
        Ok(response.into_inner().action.unwrap_or_default())
    }

    /// Ends a condition for everyone. It is tried once, for up to 10 s.
    pub async fn dismiss_condition(&self, request: DismissConditionRequest) -> Result<(), Status> {
        self.stub().dismiss_condition(self.timed(request)).await.map(drop)
    }

    fn stub(&self) -> GatewayServiceClient<Channel> {
        // An update is as large as its frame, and refusing one would stall the feed at its cursor.
        GatewayServiceClient::new(self.channel.clone()).max_decoding_message_size(64 << 20)
    }

    fn request<T>(&self, message: T) -> Request<T> {
        let mut request = Request::new(message);
        if let Some(value) = &self.authorization {
            request.metadata_mut().insert("authorization", value.clone());
        }
        request
    }

    fn timed<T>(&self, message: T) -> Request<T> {
        let mut request = self.request(message);
        request.set_timeout(CALL_TIMEOUT);
        request
    }
}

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
        let records = PublishRequest::decode(batch).map_err(|error| PublishError::Failed(error.to_string()))?;
        let Route { lane, service } = self.route.clone();
        let request = self.gateway.request(PublishRequest {
            lane,
            service,
            id: id.into(),
            ..records
        });
        match self.gateway.stub().publish(request).await {
            Ok(response) if response.get_ref().refused == 0 => Ok(()),
            Ok(response) => {
                let response = response.into_inner();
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
