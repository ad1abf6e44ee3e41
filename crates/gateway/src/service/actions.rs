//! `DismissCondition` and `RelayAction`: what a person can do about a condition.

use faultgate_core::{feed::access::Right, model::text};
use faultgate_proto::{
    Named,
    journal::{DismissNotes, control::Command},
    v1::{
        ActionKind, Condition, DismissConditionRequest, DismissConditionResponse, RelayActionRequest,
        RelayActionResponse, RelayedAction, Tier,
    },
};
use tracing::info;

use super::{CallError, Service, commands, reading};
use crate::{auth::Caller, ingest::message_id, lanes::Lane};

const CORRELATION_IDS_MAX: usize = 100;
const VALUE_BYTES_MAX: usize = 1024;

impl Service {
    pub(crate) async fn dismiss_condition(
        &self,
        caller: &Caller,
        request: DismissConditionRequest,
    ) -> Result<DismissConditionResponse, CallError> {
        let (lane, condition) = self.condition_to_act_on(caller, &request.lane, &request.id).await?;
        let correlation_ids = tidy_correlation_ids(&request.correlation_ids)?;
        let operations = correlation_ids.len();
        if operations > 0 && condition.standing {
            return Err(CallError::OperationsOfStandingCondition);
        }
        // Without notes it is dismissed whole, which an owner of any release can do.
        if operations == 0 || condition.operations.is_empty() {
            commands::dismiss(lane, caller, std::slice::from_ref(&condition.id)).await?;
        } else {
            let notes = DismissNotes {
                condition_id: condition.id.clone(),
                correlation_ids,
            };
            commands::dismiss_notes(lane, caller, notes).await?;
        }
        info!(
            caller = &*caller.name,
            condition = condition.id,
            service = condition.service,
            operations = (operations > 0).then_some(operations),
            "dismissed a condition"
        );
        Ok(DismissConditionResponse {})
    }

    pub(crate) async fn relay_action(
        &self,
        caller: &Caller,
        request: RelayActionRequest,
    ) -> Result<RelayActionResponse, CallError> {
        let (lane, condition) = self.condition_to_act_on(caller, &request.lane, &request.id).await?;
        let (action_id, kind) = find_action(&condition, &request.action_id)?;
        if kind == ActionKind::Retry && condition.tier() == Tier::A {
            return Err(CallError::RetryOfHardBlock);
        }
        let action = RelayedAction {
            id: message_id::of_action(&condition.id, &request.request_id),
            condition_id: condition.id,
            service: condition.service,
            scope: condition.scope,
            category: condition.category,
            code: condition.code,
            tier: condition.tier,
            action_id,
            kind: kind.into(),
            correlation_ids: tidy_correlation_ids(&request.correlation_ids)?,
            value: self
                .policy
                .borrow()
                .triage
                .sanitize_text(&request.value, VALUE_BYTES_MAX),
        };
        commands::send_and_wait(lane, Command::Relay(action.clone()), &action.id).await?;
        info!(
            caller = &*caller.name,
            condition = action.condition_id,
            action = action.action_id,
            "relayed an action"
        );
        Ok(RelayActionResponse { action: Some(action) })
    }

    async fn condition_to_act_on(
        &self,
        caller: &Caller,
        lane: &str,
        id: &str,
    ) -> Result<(&Lane, Condition), CallError> {
        let grant = caller.needs(Right::Act)?;
        let lane = self.lane_of_id(grant, lane, id)?;
        let condition = match reading::find_kept_condition(lane, grant, id).await {
            Err(CallError::ConditionNotKept { id }) => return Err(CallError::NoSuchCondition { id }),
            found => found?,
        };
        if condition.ended_at.is_some() {
            return Err(CallError::ConditionEnded {
                reason: condition.end_reason().name().replace('_', " "),
                id: condition.id,
            });
        }
        if !grant.owns(&condition) {
            return Err(CallError::ConditionAboveScope);
        }
        Ok((lane, condition))
    }
}

fn tidy_correlation_ids(given: &[String]) -> Result<Vec<String>, CallError> {
    if given.len() > CORRELATION_IDS_MAX {
        return Err(CallError::TooManyCorrelationIds {
            max: CORRELATION_IDS_MAX,
        });
    }
    Ok(given.iter().map(|id| text::name(id).into()).collect())
}

/// The id and kind of the action that `wanted` names: one that the condition offers, or else any kind of action.
fn find_action(condition: &Condition, wanted: &str) -> Result<(String, ActionKind), CallError> {
    if let Some(offered) = condition.actions.iter().find(|action| action.id == wanted) {
        return Ok((offered.id.clone(), offered.kind()));
    }
    let kind = ActionKind::parse(wanted).map_err(|choices| CallError::NoSuchAction {
        choices: choices.to_string(),
    })?;
    Ok((kind.name(), kind))
}
