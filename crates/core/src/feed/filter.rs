//! What a subscriber has asked for.

use faultgate_proto::{
    Named,
    journal::{Audience, FeedItem, feed_item::Item},
    v1::{
        Category, ListConditionsRequest, Loudness, NoticeKind, Status, StatusLevel, SubscribeRequest, Suppressed, Tier,
    },
};

use crate::{
    feed::access::{AccessError, Grant},
    model::{names::Scope, scope, text},
    state::{Entry, State},
};

/// An event ends once it has this many bytes. Each subscriber that lags has one waiting for its socket.
const EVENT_BYTES: usize = 64 << 10;
const VALUES_MAX: usize = 256;

/// A checked filter. Empty lists let everything through.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Filter {
    /// Sorted.
    pub services: Vec<String>,
    /// `None` takes every scope.
    pub scope: Option<String>,
    tiers: Vec<i32>,
    categories: Vec<i32>,
    codes: Vec<String>,
    min_loudness: i32,
    /// An event ends once it has this many bytes.
    pub event_bytes: usize,
    /// Who it is for, which decides how much of each item is shown.
    pub viewer: Grant,
    /// Ends pass whatever the rest says, for an output that was told of openings under another filter.
    pub every_end: bool,
}

/// The fields that a filter looks at.
struct Facts<'a> {
    service: &'a str,
    scope: &'a str,
    category: i32,
    code: &'a str,
    tier: i32,
    loudness: i32,
    /// It weighs on the scopes below its own.
    imposes: bool,
}

macro_rules! facts {
    ($of:expr, $loudness:expr, $imposes:expr) => {
        &Facts {
            service: &$of.service,
            scope: &$of.scope,
            category: $of.category,
            code: &$of.code,
            tier: $of.tier,
            loudness: $loudness,
            imposes: $imposes,
        }
    };
}

/// Why a filter is refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidFilter {
    /// A number that is none of an enum's values.
    #[error("{field} has the value {value}, which this gateway does not know")]
    UnknownValue {
        /// The request's field.
        field: &'static str,
        /// The number.
        value: i32,
    },
    /// A list that is too long.
    #[error("{field} has more than {VALUES_MAX} values; leave it empty to take all")]
    TooManyValues {
        /// The request's field.
        field: &'static str,
    },
}

/// The values of a list, sorted and without repeats.
fn sorted<T: Ord>(field: &'static str, values: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>, InvalidFilter> {
    if values.len() > VALUES_MAX {
        return Err(InvalidFilter::TooManyValues { field });
    }
    let mut values: Vec<_> = values.collect();
    values.sort_unstable();
    values.dedup();
    Ok(values)
}

/// The same for a list of the values of the enum `T`.
fn known<T: Named>(field: &'static str, values: &[i32]) -> Result<Vec<i32>, InvalidFilter> {
    for &value in values {
        if value == 0 || T::try_from(value).is_err() {
            return Err(InvalidFilter::UnknownValue { field, value });
        }
    }
    sorted(field, values.iter().copied())
}

impl Filter {
    /// Checks a request's filter, and tidies its names as those of failures are tidied.
    pub fn new(request: &SubscribeRequest) -> Result<Self, InvalidFilter> {
        let min_loudness = match request.min_loudness {
            0 => Loudness::Status.into(),
            given => given,
        };
        known::<Loudness>("min_loudness", &[min_loudness])?;
        let services = request.services.iter().map(|service| text::service(service).into());
        let codes = request.codes.iter().map(|code| text::code(code).into());
        Ok(Self {
            services: sorted("services", services)?,
            scope: request.scope.as_deref().map(|scope| text::scope(scope).into()),
            tiers: known::<Tier>("tiers", &request.tiers)?,
            categories: known::<Category>("categories", &request.categories)?,
            codes: sorted("codes", codes)?,
            min_loudness,
            event_bytes: EVENT_BYTES,
            viewer: Grant::everything(),
            every_end: false,
        })
    }

    /// The filter for the holder of `grant`. The grant's bounds fill in what it leaves open, and it may not pass them.
    pub fn shown_to(mut self, grant: &Grant) -> Result<Self, AccessError> {
        if self.services.is_empty() {
            self.services.clone_from(&grant.services);
        }
        for service in &self.services {
            grant.check_service(service)?;
        }
        if !grant.scope.is_empty() {
            let scope = self.scope.get_or_insert_with(|| grant.scope.clone());
            grant.check_scope(Scope::stored(scope))?;
        }
        self.viewer = grant.clone();
        Ok(self)
    }

    /// The status of the filter's services and scope. Its other fields hide nothing from the status.
    pub fn status(&self, state: &State) -> Status {
        state.status(&self.services, self.scope.as_deref().map(Scope::stored))
    }

    /// The filter of a listing.
    pub fn of_list(request: &ListConditionsRequest) -> Result<Self, InvalidFilter> {
        let ListConditionsRequest {
            services,
            scope,
            tiers,
            categories,
            codes,
            min_loudness,
            ..
        } = request.clone();
        Self::new(&SubscribeRequest {
            services,
            scope,
            tiers,
            categories,
            codes,
            min_loudness,
            ..Default::default()
        })
    }

    /// Whether a stored condition passes.
    pub fn takes(&self, Entry { description, .. }: &Entry) -> bool {
        self.passes(facts!(
            description,
            description.loudness,
            description.status() > StatusLevel::Ok
        ))
    }

    /// What the subscriber gets of a feed item.
    pub(super) fn select(&self, feed_item: &FeedItem) -> Option<Item> {
        let item = feed_item.item.as_ref()?;
        let is_own = |scope: &str| self.scope.as_deref() == Some(scope);
        let passes = match item {
            Item::Notice(notice) if self.every_end && notice.kind() == NoticeKind::Ended => true,
            Item::Notice(notice) => {
                let condition = notice.condition.as_ref()?;
                let addressed = match feed_item.audience() {
                    Audience::Unspecified => true,
                    Audience::OwnScope => is_own(&condition.scope),
                    Audience::Others => !is_own(&condition.scope),
                };
                addressed
                    && self.passes(facts!(
                        condition,
                        condition.loudness,
                        condition.status() > StatusLevel::Ok
                    ))
            }
            Item::Suppressed(entry) => {
                let count = entry
                    .count
                    .saturating_sub(if is_own(&entry.scope) { feed_item.told } else { 0 });
                let passes = count > 0 && self.passes(facts!(entry, entry.loudness, false));
                return passes.then(|| Item::Suppressed(Suppressed { count, ..entry.clone() }));
            }
            Item::Action(action) => self.passes(facts!(action, i32::MAX, false)),
            Item::Feedback(feedback) => {
                self.viewer.reads_details(&feedback.scope) && self.passes(facts!(feedback, i32::MAX, false))
            }
            Item::Gap(_) => true,
        };
        passes.then(|| item.clone())
    }

    fn passes(&self, facts: &Facts<'_>) -> bool {
        let among = |wanted: &[String], value: &str| wanted.is_empty() || wanted.iter().any(|one| one == value);
        let in_scope =
            |own: &str| scope::contains(own, facts.scope) || (facts.imposes && scope::contains(facts.scope, own));
        facts.loudness >= self.min_loudness
            && self.scope.as_deref().is_none_or(in_scope)
            && among(&self.services, facts.service)
            && among(&self.codes, facts.code)
            && (self.tiers.is_empty() || self.tiers.contains(&facts.tier))
            && (self.categories.is_empty() || self.categories.contains(&facts.category))
    }
}
