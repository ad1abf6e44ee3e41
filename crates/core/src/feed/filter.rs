//! What a subscriber has asked for.

use faultgate_proto::{
    Named,
    journal::{Audience, FeedItem, feed_item::Item},
    v1::{Category, ListConditionsRequest, Loudness, NoticeKind, StatusLevel, SubscribeRequest, Suppressed, Tier},
};

use crate::{
    feed::access::Grant,
    model::{scope, text},
    state::Entry,
};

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

impl Filter {
    /// The error says which value is wrong.
    pub fn new(request: &SubscribeRequest) -> Result<Self, String> {
        fn known<T: Named>(field: &str, values: &[i32]) -> Result<Vec<i32>, String> {
            match values.iter().find(|&&value| value == 0 || T::try_from(value).is_err()) {
                Some(value) => Err(format!(
                    "{field} has the value {value}, which this gateway does not know"
                )),
                None => sorted(field, values.iter().copied()),
            }
        }
        fn sorted<T: Ord>(field: &str, values: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>, String> {
            if values.len() > VALUES_MAX {
                return Err(format!(
                    "{field} has more than {VALUES_MAX} values; leave it empty to take all"
                ));
            }
            Ok(values.collect::<std::collections::BTreeSet<_>>().into_iter().collect())
        }
        let min_loudness = if request.min_loudness == 0 {
            Loudness::Status.into()
        } else {
            request.min_loudness
        };
        known::<Loudness>("min_loudness", &[min_loudness])?;
        Ok(Self {
            services: sorted(
                "services",
                request.services.iter().map(|service| text::service(service).into()),
            )?,
            scope: request.scope.as_deref().map(|scope| text::scope(scope).into()),
            tiers: known::<Tier>("tiers", &request.tiers)?,
            categories: known::<Category>("categories", &request.categories)?,
            codes: sorted("codes", request.codes.iter().map(|code| text::code(code).into()))?,
            min_loudness,
            event_bytes: super::EVENT_BYTES,
            viewer: Grant::everything(),
            every_end: false,
        })
    }

    /// The filter of a listing.
    pub fn of_list(request: &ListConditionsRequest) -> Result<Self, String> {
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
