//! `ListConditions`: the conditions of a lane, a page at a time.

use faultgate_core::{
    feed::{Filter, access::Right},
    model::names::ConditionNumber,
    state::{Entry, State},
};
use faultgate_proto::v1::{Condition, ListConditionsRequest, ListConditionsResponse};
use prost::Message;

use super::{
    CallError, Service,
    paging::{self, PAGE_BYTES},
    reading::read,
};
use crate::auth::Caller;

/// A listing goes through this many conditions at a time, so that no frame waits long for the state.
const SCANNED_AT_ONCE: usize = 256;

/// The result of going through some of the state's conditions.
struct Scanned {
    found: Vec<Condition>,
    /// Where to go on, unless that was the end.
    next: Option<ConditionNumber>,
}

impl Service {
    pub(crate) async fn list_conditions(
        &self,
        caller: &Caller,
        request: ListConditionsRequest,
    ) -> Result<ListConditionsResponse, CallError> {
        let grant = caller.needs(Right::Subscribe)?;
        let lane = self.lane(grant, &request.lane)?;
        let filter = Filter::of_list(&self.policy.borrow().triage, &request)?.shown_to(grant)?;
        let is_wanted = |entry: &Entry| (entry.standing() || request.include_recent) && filter.takes(entry);
        let page_size = paging::size(request.page_size);

        let start = |state: &State| (first_number(state, &request.page_token), filter.status(state));
        let (first, status) = read(lane, start).await?;
        let mut next = Some(first?);
        let mut page = ListConditionsResponse {
            status: Some(status),
            ..Default::default()
        };
        let mut page_bytes = 0;
        while let Some(from) = next {
            // One more than fits, whose id becomes the next page's token.
            let count_max = page_size + 1 - page.conditions.len();
            let scanned = read(lane, |state| scan(state, from, is_wanted, count_max)).await?;
            for mut condition in scanned.found {
                if page.conditions.len() == page_size || page_bytes >= PAGE_BYTES {
                    page.next_page_token = condition.id;
                    return Ok(page);
                }
                grant.show(&mut condition);
                page_bytes += condition.encoded_len();
                page.conditions.push(condition);
            }
            next = scanned.next;
            tokio::task::yield_now().await;
        }
        Ok(page)
    }
}

/// A page's token is the id of its first condition.
fn first_number(state: &State, page_token: &str) -> Result<ConditionNumber, CallError> {
    if page_token.is_empty() {
        return Ok(ConditionNumber::default());
    }
    state.number(page_token).ok_or(CallError::PageToken)
}

fn scan(state: &State, from: ConditionNumber, is_wanted: impl Fn(&Entry) -> bool, count_max: usize) -> Scanned {
    let mut entries = state.entries_from(from);
    let wanted = entries.by_ref().take(SCANNED_AT_ONCE).filter(|entry| is_wanted(entry));
    let found = wanted.take(count_max).map(|entry| state.view(entry)).collect();
    let next = entries.next().map(Entry::number);
    Scanned { found, next }
}
