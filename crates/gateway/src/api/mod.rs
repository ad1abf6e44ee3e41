//! The calls of the API. `grpc` and `http` only translate to and from them.

pub(crate) mod console;
mod explain;
mod grpc;
mod guard;
mod http;
pub(crate) mod listener;
mod message_id;
pub(crate) mod ops;
mod publish;
mod query;
mod refusal;
pub(crate) mod sdk;
mod seats;

use std::{sync::Arc, time::Duration};

use faultgate_core::{
    feed::{
        Filter,
        access::{Grant, Right},
    },
    model::text,
    triage::Policy,
};
use faultgate_proto::{
    Named,
    journal::{Control, control::Command},
    v1::*,
};
use futures_util::{FutureExt, Stream, StreamExt, stream};
use prost::Message;
use tokio::{sync::watch, time::timeout};
use tokio_util::sync::CancellationToken;
use tonic::Status;

use crate::{
    auth::{Caller, Keys},
    config::Config,
    lanes::{self, Delivery, Lane},
};

/// How long a call waits for this replica to load the journal, or to see the call's own effect.
const PATIENCE: Duration = Duration::from_secs(2);
const PAGE_SIZE_DEFAULT: usize = 100;
const PAGE_SIZE_MAX: usize = 1000;
/// A page ends once it has this many bytes, far below the 4 MiB that gRPC clients accept.
const PAGE_BYTES: usize = 1 << 20;
/// A listing goes through this many conditions at a time, so that no frame waits long for the state.
const LISTED_AT_ONCE: usize = 256;
const RELAYED_IDS_MAX: usize = 100;

pub(crate) struct Gateway {
    pub config: Config,
    pub lanes: Vec<Arc<Lane>>,
    pub policy: watch::Receiver<Arc<Policy>>,
    pub keys: watch::Receiver<Arc<Keys>>,
    pub seats: seats::Seats,
    pub buffers: sdk::Buffers,
    pub stop: CancellationToken,
}

/// gRPC and HTTP on one port.
pub(crate) fn router(gateway: &Arc<Gateway>) -> Result<axum::Router, String> {
    let routes = grpc::router(gateway)?
        .merge(sdk::router())
        .merge(http::router())
        .merge(console::router())
        .fallback(http::not_found);
    Ok(routes
        .layer(axum::middleware::from_fn_with_state(Arc::clone(gateway), guard::guard))
        .with_state(Arc::clone(gateway)))
}

impl Gateway {
    /// The stream's last item says why it ended.
    fn subscribe(
        &self,
        caller: Caller,
        request: &SubscribeRequest,
    ) -> Result<impl Stream<Item = Result<Arc<Delivery>, Status>> + use<>, Status> {
        let grant = caller.needs(Right::Subscribe)?;
        let (lane, filter) = (self.lane(grant, &request.lane)?, narrow(grant, Filter::new(request))?);
        let cursor = (!request.cursor.is_empty()).then(|| request.cursor.parse()).transpose();
        let cursor = cursor.map_err(|error| Status::invalid_argument(format!("{error}")))?;
        let seat = self.seats.take(&caller, &self.config.api)?;

        let lapsed = caller.lapsed(self.keys.clone()).shared();
        let events = lanes::subscribe(Arc::clone(lane), filter, cursor)
            .take_until(lapsed.clone())
            .map(move |event| {
                let _held = &seat;
                Ok(event)
            });
        let stopping = || Status::unavailable("the gateway is stopping; subscribe again with your last cursor");
        Ok(events.chain(stream::once(async move {
            Err(lapsed.peek().cloned().unwrap_or_else(stopping))
        })))
    }

    async fn list_conditions(
        &self,
        caller: &Caller,
        request: ListConditionsRequest,
    ) -> Result<ListConditionsResponse, Status> {
        let grant = caller.needs(Right::Subscribe)?;
        let (lane, filter) = (
            self.lane(grant, &request.lane)?,
            narrow(grant, Filter::of_list(&request))?,
        );
        let size = if request.page_size == 0 {
            PAGE_SIZE_DEFAULT
        } else {
            PAGE_SIZE_MAX.min(request.page_size as usize)
        };
        let start = read(lane, |state| {
            let invalid = || {
                Status::invalid_argument("page_token is not one that a gateway gave out; leave it out to start over")
            };
            let from = if request.page_token.is_empty() {
                0
            } else {
                state.number(&request.page_token).ok_or_else(invalid)?
            };
            Ok((from, state.status(&filter.services, filter.scope.as_deref())))
        });
        let (mut from, status) = start.await?;
        let mut page = ListConditionsResponse {
            status: Some(status),
            ..Default::default()
        };
        let mut bytes = 0;
        loop {
            let stretch = read(lane, |state| {
                let mut entries = state.entries(from);
                let looked_at = entries.by_ref().take(LISTED_AT_ONCE);
                let taken =
                    looked_at.filter(|entry| (entry.standing() || request.include_recent) && filter.takes(entry));
                let wanted = size + 1 - page.conditions.len();
                let conditions: Vec<_> = taken.take(wanted).map(|entry| state.view(entry)).collect();
                Ok((conditions, entries.next().map(|entry| entry.description.number)))
            });
            let (conditions, next) = stretch.await?;
            for mut condition in conditions {
                grant.show(&mut condition);
                if page.conditions.len() == size || bytes >= PAGE_BYTES {
                    page.next_page_token = condition.id;
                    return Ok(page);
                }
                bytes += condition.encoded_len();
                page.conditions.push(condition);
            }
            let Some(next) = next else { return Ok(page) };
            from = next;
            tokio::task::yield_now().await;
        }
    }

    async fn dismiss_condition(
        &self,
        caller: &Caller,
        request: DismissConditionRequest,
    ) -> Result<DismissConditionResponse, Status> {
        let (lane, condition) = self.find(caller, &request.lane, &request.id).await?;
        control(lane, Command::Dismiss(condition.id), &message_id::random()).await?;
        Ok(DismissConditionResponse {})
    }

    async fn relay_action(&self, caller: &Caller, request: RelayActionRequest) -> Result<RelayActionResponse, Status> {
        let (lane, condition) = self.find(caller, &request.lane, &request.id).await?;
        let offered = condition.actions.iter().find(|action| action.id == request.action_id);
        let (action_id, kind) = match (offered, ActionKind::parse(&request.action_id)) {
            (Some(action), _) => (action.id.clone(), action.kind()),
            (None, Ok(kind)) => (kind.name(), kind),
            (None, Err(choices)) => {
                return Err(Status::invalid_argument(format!(
                    "action_id {choices}, nor one of the condition's"
                )));
            }
        };
        if kind == ActionKind::Retry && condition.tier() == Tier::A {
            return Err(Status::failed_precondition(
                "a retry cannot lift a hard block; use one of the condition's actions",
            ));
        }
        if request.correlation_ids.len() > RELAYED_IDS_MAX {
            return Err(Status::invalid_argument(format!(
                "more than {RELAYED_IDS_MAX} correlation_ids; send none to mean all"
            )));
        }
        let id = message_id::of_action(&condition.id, &request.request_id);
        let action = RelayedAction {
            id: id.clone(),
            condition_id: condition.id,
            service: condition.service,
            scope: condition.scope,
            category: condition.category,
            code: condition.code,
            tier: condition.tier,
            action_id,
            kind: kind.into(),
            correlation_ids: request.correlation_ids.iter().map(|id| text::name(id).into()).collect(),
            value: self.policy.borrow().triage.sanitize_text(&request.value, 1024),
        };
        control(lane, Command::Relay(action.clone()), &id).await?;
        Ok(RelayActionResponse { action: Some(action) })
    }

    fn get_gateway(
        &self,
        Caller { grant, .. }: &Caller,
        request: &GetGatewayRequest,
    ) -> Result<GetGatewayResponse, Status> {
        let lanes = match self.lanes_of(grant) {
            all if request.lane.is_empty() && !all.is_empty() => all,
            _ => vec![self.lane(grant, &request.lane)?],
        };
        let mut lanes: Vec<_> = lanes.iter().map(|lane| lane.describe()).collect();
        lanes.iter_mut().for_each(|lane| grant.show_lane(lane));
        Ok(GetGatewayResponse {
            version: crate::VERSION.into(),
            instance: self.config.instance(),
            bus: self.config.bus.name().into(),
            lanes,
        })
    }

    /// Why it should get no traffic, if so.
    fn unready(&self) -> Option<String> {
        let lane = || {
            self.lanes
                .iter()
                .find(|lane| !lane.is_ready())
                .map(|lane| lane.excuse())
        };
        self.stop.is_cancelled().then(|| "stopping".into()).or_else(lane)
    }

    fn lanes_of(&self, grant: &Grant) -> Vec<&Arc<Lane>> {
        self.lanes.iter().filter(|lane| grant.has_lane(lane.name())).collect()
    }

    fn lane(&self, grant: &Grant, name: &str) -> Result<&Arc<Lane>, Status> {
        let lanes = self.lanes_of(grant);
        let names = || lanes.iter().map(|lane| lane.name()).collect::<Vec<_>>().join(", ");
        match (name, &lanes[..]) {
            _ if lanes.is_empty() || !(name.is_empty() || grant.has_lane(name)) => Err(Status::permission_denied(
                format!("the token is only for the lanes {}", grant.lanes.join(", ")),
            )),
            ("", [only]) => Ok(only),
            // The Rust client knows by these first words that no record is at fault. Keep them.
            ("", _) => Err(Status::invalid_argument(format!(
                "this gateway has several lanes; name one of {}",
                names()
            ))),
            _ => lanes.iter().copied().find(|lane| lane.name() == name).ok_or_else(|| {
                Status::not_found(format!(
                    "this gateway has no lane {:?}; it has {}",
                    text::name(name),
                    names()
                ))
            }),
        }
    }

    /// A condition that the caller may act on.
    async fn find(&self, caller: &Caller, lane: &str, id: &str) -> Result<(&Lane, Condition), Status> {
        let grant = caller.needs(Right::Act)?;
        let lane = self.lane(grant, lane)?;
        match visible(lane, grant, id).await? {
            condition if grant.owns(&condition) => Ok((lane, condition)),
            _ => Err(Status::permission_denied(
                "the condition concerns more than the token's scope; ask an operator",
            )),
        }
    }
}

/// Another tenant's condition is like one that does not exist.
async fn visible(lane: &Lane, grant: &Grant, id: &str) -> Result<Condition, Status> {
    let found = read(lane, |state| Ok(state.find(id).map(|entry| state.view(entry)))).await?;
    let missing = || Status::not_found(format!("there is no condition {:?}; it may have ended", text::name(id)));
    found.filter(|condition| grant.sees(condition)).ok_or_else(missing)
}

fn narrow(grant: &Grant, filter: Result<Filter, String>) -> Result<Filter, Status> {
    grant
        .narrow(filter.map_err(Status::invalid_argument)?)
        .map_err(Status::permission_denied)
}

/// Waits a little for the lane's state to be one that `look` has an answer for.
async fn wait_for<T>(lane: &Lane, look: impl Fn(&faultgate_core::state::State) -> Option<T>) -> Option<T> {
    let mut frames = lane.hub.changes();
    let found = timeout(PATIENCE, async {
        loop {
            match lane.hub.read(|folded| look(&folded.state)).flatten() {
                Some(found) => return Some(found),
                None => frames.changed().await.ok()?,
            }
        }
    });
    found.await.ok().flatten()
}

async fn read<T>(lane: &Lane, look: impl Fn(&faultgate_core::state::State) -> Result<T, Status>) -> Result<T, Status> {
    wait_for(lane, |state| Some(look(state)))
        .await
        .unwrap_or_else(|| Err(Status::unavailable(lane.excuse())))
}

/// Stores a command for the owner, and returns its place in the input.
async fn send(lane: &Lane, command: Command, id: &str) -> Result<u64, Status> {
    let payload = Control { command: Some(command) }.encode_to_vec();
    Ok(publish::store(lane, &lane.bus.layout.control, payload.into(), id)
        .await?
        .sequence)
}

/// Sends a command, and waits until this replica shows its effect.
async fn control(lane: &Lane, command: Command, id: &str) -> Result<(), Status> {
    let sequence = send(lane, command, id).await?;
    // It is stored, so it will take effect even if the owner is slow to show it.
    wait_for(lane, |state| (state.summary.input?.sequence >= sequence).then_some(())).await;
    Ok(())
}
