//! The connection to a gateway or sidecar, and its calls.

use std::{fmt, sync::Arc, time::Duration};

use faultgate_proto::v1::{
    DismissConditionRequest, DismissIncidentRequest, DismissIncidentResponse, ExplainRequest, ExplainResponse,
    GetGatewayRequest, GetGatewayResponse, GetIncidentRequest, GetIncidentResponse, ListConditionsRequest,
    ListConditionsResponse, ListCountsRequest, ListCountsResponse, ListIncidentsRequest, ListIncidentsResponse,
    ProbeRequest, ProbeResponse, PublishRequest, PublishResponse, RelayActionRequest, RelayedAction, SubscribeRequest,
    SubscribeResponse, gateway_service_client::GatewayServiceClient,
};
use futures_util::{Stream, StreamExt};
use tonic::{
    Request, Status,
    metadata::AsciiMetadataValue,
    transport::{Channel, Endpoint},
};

use crate::{
    error::SetupError,
    failure::failure,
    resume::{self, Opening},
    subscriber::Subscriber,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const KEEP_ALIVE: Duration = Duration::from_secs(10);
const CALL_TIMEOUT: Duration = Duration::from_secs(10);
/// An update is as large as its frame, and refusing one would stall the feed at its cursor.
const MESSAGE_BYTES_MAX: usize = 64 << 20;

/// A gateway's gRPC API. It connects on first use and again after a break. Clones share the connection.
#[derive(Clone, Debug)]
pub struct Gateway {
    channel: Channel,
    token: Option<Token>,
}

#[derive(Clone)]
enum Token {
    /// The value of the `authorization` header.
    Fixed(AsciiMetadataValue),
    ReadForEachCall(Arc<dyn Fn() -> Result<String, Status> + Send + Sync>),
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
        let channel = endpoint
            .connect_timeout(CONNECT_TIMEOUT)
            .http2_keep_alive_interval(KEEP_ALIVE)
            .keep_alive_timeout(KEEP_ALIVE)
            .connect_lazy();
        Ok(Self::from_channel(channel))
    }

    /// The gateway behind a channel of your own, with TLS for example.
    pub fn from_channel(channel: Channel) -> Self {
        Self { channel, token: None }
    }

    /// Sends a bearer token with every call.
    pub fn token(self, token: &str) -> Result<Self, SetupError> {
        let header = bearer(token).ok_or(SetupError::Token)?;
        Ok(Self {
            token: Some(Token::Fixed(header)),
            ..self
        })
    }

    /// Asks `read` for the bearer token before every call, for a token that is renewed while the program runs.
    /// An empty token sends none, and an error fails the call.
    #[must_use]
    pub fn token_with(self, read: impl Fn() -> Result<String, Status> + Send + Sync + 'static) -> Self {
        Self {
            token: Some(Token::ReadForEachCall(Arc::new(read))),
            ..self
        }
    }

    /// Follows the feed. The first call of [`Subscriber::next`] connects.
    pub fn subscribe(&self, request: SubscribeRequest) -> Subscriber {
        let gateway = self.clone();
        Subscriber::new(request, move |request| gateway.open_subscription(request))
    }

    /// Follows the feed as the gateway sends it, for a program that passes it on and keeps no state.
    ///
    /// The stream never ends. An error in it is a subscription that broke or was refused; reading on subscribes again
    /// from the last cursor, after a pause.
    pub fn subscribe_raw(
        &self,
        request: SubscribeRequest,
    ) -> impl Stream<Item = Result<SubscribeResponse, Status>> + Send + Unpin + use<> {
        let gateway = self.clone();
        resume::resuming(request, resume::SILENCE_MAX, move |request| {
            gateway.open_subscription(request)
        })
    }

    /// Stores records now, without the queue of a [`Reporter`](crate::Reporter).
    /// It is tried once, with no time limit but the channel's.
    pub async fn publish(&self, request: PublishRequest) -> Result<PublishResponse, Status> {
        let response = self.stub().publish(self.authorized(request)?).await?;
        Ok(response.into_inner())
    }

    /// One page of the standing conditions. It is tried once, with no time limit but the channel's.
    pub async fn list_conditions(&self, request: ListConditionsRequest) -> Result<ListConditionsResponse, Status> {
        let response = self.stub().list_conditions(self.authorized(request)?).await?;
        Ok(response.into_inner())
    }

    /// One page of the incidents, newest first. It is tried once, with no time limit but the channel's.
    pub async fn list_incidents(&self, request: ListIncidentsRequest) -> Result<ListIncidentsResponse, Status> {
        let response = self.stub().list_incidents(self.authorized(request)?).await?;
        Ok(response.into_inner())
    }

    /// One incident with its conditions. It is tried once, with no time limit but the channel's.
    pub async fn get_incident(&self, request: GetIncidentRequest) -> Result<GetIncidentResponse, Status> {
        let response = self.stub().get_incident(self.authorized(request)?).await?;
        Ok(response.into_inner())
    }

    /// The report on a failure or a condition. It is tried once, with no time limit but the channel's.
    pub async fn explain(&self, request: ExplainRequest) -> Result<ExplainResponse, Status> {
        let response = self.stub().explain(self.authorized(request)?).await?;
        Ok(response.into_inner())
    }

    /// A lane's failures by tier and minute. It is tried once, with no time limit but the channel's.
    pub async fn list_counts(&self, request: ListCountsRequest) -> Result<ListCountsResponse, Status> {
        let response = self.stub().list_counts(self.authorized(request)?).await?;
        Ok(response.into_inner())
    }

    /// The gateway's version and the state of its lanes. It is tried once, with no time limit but the channel's.
    pub async fn get_gateway(&self, request: GetGatewayRequest) -> Result<GetGatewayResponse, Status> {
        let response = self.stub().get_gateway(self.authorized(request)?).await?;
        Ok(response.into_inner())
    }

    /// Sends a chosen action to the condition's producer. It is tried once, for up to 10 s.
    pub async fn relay_action(&self, request: RelayActionRequest) -> Result<RelayedAction, Status> {
        let response = self.stub().relay_action(self.with_timeout(request)?).await?;
        Ok(response.into_inner().action.unwrap_or_default())
    }

    /// Asks to make one call in spite of a condition's hold. It is tried once, for up to 10 s.
    pub async fn probe(&self, request: ProbeRequest) -> Result<ProbeResponse, Status> {
        let response = self.stub().probe(self.with_timeout(request)?).await?;
        Ok(response.into_inner())
    }

    /// Ends a condition for everyone. It is tried once, for up to 10 s.
    pub async fn dismiss_condition(&self, request: DismissConditionRequest) -> Result<(), Status> {
        self.stub().dismiss_condition(self.with_timeout(request)?).await?;
        Ok(())
    }

    /// Ends those of an incident's standing conditions that the token may dismiss. It is tried once, for up to 10 s.
    pub async fn dismiss_incident(&self, request: DismissIncidentRequest) -> Result<DismissIncidentResponse, Status> {
        let response = self.stub().dismiss_incident(self.with_timeout(request)?).await?;
        Ok(response.into_inner())
    }

    pub(crate) fn open_subscription(&self, request: SubscribeRequest) -> Opening {
        let gateway = self.clone();
        Box::pin(async move {
            let response = gateway.stub().subscribe(gateway.authorized(request)?).await?;
            Ok(response.into_inner().boxed())
        })
    }

    fn stub(&self) -> GatewayServiceClient<Channel> {
        GatewayServiceClient::new(self.channel.clone()).max_decoding_message_size(MESSAGE_BYTES_MAX)
    }

    fn authorized<T>(&self, message: T) -> Result<Request<T>, Status> {
        let mut request = Request::new(message);
        if let Some(token) = &self.token
            && let Some(header) = token.header()?
        {
            request.metadata_mut().insert("authorization", header);
        }
        Ok(request)
    }

    fn with_timeout<T>(&self, message: T) -> Result<Request<T>, Status> {
        let mut request = self.authorized(message)?;
        request.set_timeout(CALL_TIMEOUT);
        Ok(request)
    }
}

impl Token {
    fn header(&self) -> Result<Option<AsciiMetadataValue>, Status> {
        let token = match self {
            Self::Fixed(header) => return Ok(Some(header.clone())),
            Self::ReadForEachCall(read) => read()?,
        };
        if token.is_empty() {
            return Ok(None);
        }
        let header = bearer(&token).ok_or_else(|| Status::unauthenticated("the token is not one line of text"))?;
        Ok(Some(header))
    }
}

// By hand, so that no token is ever printed.
impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Token")
    }
}

/// `None` if a header cannot hold the token.
fn bearer(token: &str) -> Option<AsciiMetadataValue> {
    let mut header: AsciiMetadataValue = format!("Bearer {}", token.trim()).parse().ok()?;
    header.set_sensitive(true);
    Some(header)
}
