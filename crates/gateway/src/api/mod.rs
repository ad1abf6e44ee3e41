//! The calls of the API. `grpc` and `http` only translate to and from them.

mod grpc;
mod http;
pub(crate) mod listener;
pub(crate) mod ops;
mod publish;
mod query;

use std::{sync::Arc, time::Duration};

use faultgate_core::{
    feed::{EVENT_BYTES, Filter},
    settings::Policy,
    text,
};
use faultgate_proto::{
    Named,
    journal::{Control, control::Command},
    v1::*,
};
use futures_util::Stream;
use prost::Message;
use tokio::{sync::watch, time::timeout};
use tokio_util::sync::CancellationToken;
use tonic::Status;

use crate::{
    config::Config,
    lane::{self, Lane},
};

/// How long a call waits for this replica to load the journal, or to see the call's own effect.
const PATIENCE: Duration = Duration::from_secs(2);
const PAGE_SIZE_DEFAULT: usize = 100;
const PAGE_SIZE_MAX: usize = 1000;
const RELAYED_IDS_MAX: usize = 100;

pub(crate) struct Gateway {
    pub config: Config,
    pub lanes: Vec<Arc<Lane>>,
    pub policy: watch::Receiver<Arc<Policy>>,
    pub stop: CancellationToken,
}

/// gRPC and HTTP on one port.
pub(crate) fn router(gateway: &Arc<Gateway>) -> Result<axum::Router, String> {
    Ok(grpc::router(gateway)?.merge(http::router()).fallback(http::not_found).with_state(Arc::clone(gateway)))
}

impl Gateway {
    fn subscribe(&self, request: &SubscribeRequest) -> Result<impl Stream<Item = SubscribeResponse> + use<>, Status> {
        let (lane, filter) = (self.lane(&request.lane)?, Filter::new(request).map_err(Status::invalid_argument)?);
        let cursor = (!request.cursor.is_empty()).then(|| request.cursor.parse()).transpose();
        let cursor = cursor.map_err(|error| Status::invalid_argument(format!("{error}")))?;
        if self.lanes.iter().map(|lane| lane.hub.subscribers()).sum::<usize>() >= self.config.subscribers_max {
            return Err(Status::resource_exhausted("too many subscribers; add replicas or raise subscribers_max"));
        }
        Ok(lane::subscribe(Arc::clone(lane), filter, cursor))
    }

    async fn list_conditions(&self, request: ListConditionsRequest) -> Result<ListConditionsResponse, Status> {
        let (lane, filter) = (self.lane(&request.lane)?, Filter::of_list(&request).map_err(Status::invalid_argument)?);
        let size =
            if request.page_size == 0 { PAGE_SIZE_DEFAULT } else { PAGE_SIZE_MAX.min(request.page_size as usize) };
        read(lane, |state| {
            let invalid = || {
                Status::invalid_argument("page_token is not one that a gateway gave out; leave it out to start over")
            };
            let from = if request.page_token.is_empty() {
                0
            } else {
                state.number(&request.page_token).ok_or_else(invalid)?
            };
            let status = Some(state.status(&filter.services, filter.scope.as_deref()));
            let (mut page, mut bytes) = (ListConditionsResponse { status, ..Default::default() }, 0);
            for entry in
                state.entries(from).filter(|entry| (entry.standing() || request.include_recent) && filter.takes(entry))
            {
                let condition = state.view(entry);
                if page.conditions.len() == size || bytes >= 2 * EVENT_BYTES {
                    page.next_page_token = condition.id;
                    break;
                }
                bytes += condition.encoded_len();
                page.conditions.push(condition);
            }
            Ok(page)
        })
        .await
    }

    async fn dismiss_condition(&self, request: DismissConditionRequest) -> Result<DismissConditionResponse, Status> {
        let lane = self.lane(&request.lane)?;
        let condition = find(lane, &request.id).await?;
        control(lane, Command::Dismiss(condition.id), &publish::message_id("", "")).await?;
        Ok(DismissConditionResponse {})
    }

    async fn relay_action(&self, request: RelayActionRequest) -> Result<RelayActionResponse, Status> {
        let lane = self.lane(&request.lane)?;
        let condition = find(lane, &request.id).await?;
        let offered = condition.actions.iter().find(|action| action.id == request.action_id);
        let (action_id, kind) = match (offered, ActionKind::parse(&request.action_id)) {
            (Some(action), _) => (action.id.clone(), action.kind()),
            (None, Ok(kind)) => (kind.name(), kind),
            (None, Err(choices)) => {
                return Err(Status::invalid_argument(format!("action_id {choices}, nor one of the condition's")));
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
        let id = publish::message_id(&condition.id, &request.request_id);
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

    fn get_gateway(&self, request: &GetGatewayRequest) -> Result<GetGatewayResponse, Status> {
        let lanes =
            if request.lane.is_empty() { &self.lanes[..] } else { std::slice::from_ref(self.lane(&request.lane)?) };
        Ok(GetGatewayResponse {
            version: crate::VERSION.into(),
            instance: self.config.instance(),
            bus: self.config.bus.name().into(),
            lanes: lanes.iter().map(|lane| lane.describe()).collect(),
        })
    }

    /// Why it should get no traffic, if so.
    fn unready(&self) -> Option<String> {
        let lane = || self.lanes.iter().find(|lane| !lane.is_ready()).map(|lane| lane.excuse());
        self.stop.is_cancelled().then(|| "stopping".into()).or_else(lane)
    }

    fn lane(&self, name: &str) -> Result<&Arc<Lane>, Status> {
        let names = || self.lanes.iter().map(|lane| lane.name()).collect::<Vec<_>>().join(", ");
        match (name, &self.lanes[..]) {
            ("", [only]) => Ok(only),
            ("", _) => {
                Err(Status::invalid_argument(format!("this gateway has several lanes; name one of {}", names())))
            }
            _ => self.lanes.iter().find(|lane| lane.name() == name).ok_or_else(|| {
                Status::not_found(format!("this gateway has no lane {:?}; it has {}", text::name(name), names()))
            }),
        }
    }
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
    wait_for(lane, |state| Some(look(state))).await.unwrap_or_else(|| Err(Status::unavailable(lane.excuse())))
}

async fn find(lane: &Lane, id: &str) -> Result<Condition, Status> {
    let missing = || Status::not_found(format!("there is no condition {:?}; it may have ended", text::name(id)));
    read(lane, |state| state.find(id).map(|entry| state.view(entry)).ok_or_else(missing)).await
}

/// Sends a command to the owner, and waits until this replica shows its effect.
async fn control(lane: &Lane, command: Command, id: &str) -> Result<(), Status> {
    let payload = Control { command: Some(command) }.encode_to_vec();
    let stored = publish::store(lane, &lane.bus.layout.control, payload.into(), id).await?;
    // It is stored, so it will take effect even if the owner is slow to show it.
    wait_for(lane, |state| (state.summary.input?.sequence >= stored.sequence).then_some(())).await;
    Ok(())
}
