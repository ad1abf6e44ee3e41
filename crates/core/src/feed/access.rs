//! What a token allows.

use std::fmt;

use faultgate_proto::v1::{Condition, Record, record::Kind};
use serde::{Deserialize, Deserializer, Serialize, de};

use crate::model::{names::Scope, scope, text};

/// Something that a token may allow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Right {
    /// Send records.
    Publish,
    /// Subscribe, list and explain.
    Subscribe,
    /// Dismiss conditions and relay actions.
    Act,
    /// See what is meant for engineers, although bound to a scope.
    Details,
}

impl fmt::Display for Right {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Publish => "publish",
            Self::Subscribe => "subscribe",
            Self::Act => "act",
            Self::Details => "details",
        })
    }
}

/// Why a grant does not allow a record or a filter.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AccessError {
    /// It is for another service.
    #[error("the token is not for the service {service:?}, only for {}", allowed.join(", "))]
    Service {
        /// The one that was asked for.
        service: String,
        /// Those of the grant.
        allowed: Vec<String>,
    },
    /// It is outside the grant's scope.
    // The Rust client knows by these first words that a record is at fault, and not its token. Keep them.
    #[error("the token is not for the scope {scope:?}, only for {allowed:?} and below")]
    Scope {
        /// The one that was asked for.
        scope: String,
        /// That of the grant.
        allowed: String,
    },
    /// It is a filter by dependency, and the grant may not see dependencies.
    #[error("a token that is bound to a scope needs the right `details` to filter by dependency")]
    Dependencies,
    /// It is a record whose service and scope cannot be told.
    #[error("a record of no known kind cannot be published")]
    UnknownKind,
}

/// A caller's rights and bounds. A bound that is left out binds nothing. One that is empty or null
/// is refused, since it is more likely a backend's bug than a wish to grant everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Grant {
    /// What it may do.
    pub can: Vec<Right>,
    /// In which lanes.
    #[serde(default, deserialize_with = "names", skip_serializing_if = "Vec::is_empty")]
    pub lanes: Vec<String>,
    /// For which services.
    #[serde(default, deserialize_with = "names", skip_serializing_if = "Vec::is_empty")]
    pub services: Vec<String>,
    /// In which scope, and those below it.
    #[serde(default, deserialize_with = "path", skip_serializing_if = "String::is_empty")]
    pub scope: String,
}

fn names<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let names = Vec::<String>::deserialize(deserializer)?;
    if names.is_empty() || names.iter().any(|name| text::service(name) != **name) {
        return Err(de::Error::custom(
            "lanes and services must list valid names; leave one out to allow all",
        ));
    }
    Ok(names)
}

fn path<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let path = String::deserialize(deserializer)?;
    // Tidying it could widen it: `acme/` from an unset chat id would become the whole of `acme`.
    if path.is_empty() || text::scope(&path) != *path {
        return Err(de::Error::custom(
            "scope must be a path such as acme/chat7; leave it out to allow all",
        ));
    }
    Ok(path)
}

impl Grant {
    /// The grant of every caller where there are no tokens.
    pub fn everything() -> Self {
        Self {
            can: vec![Right::Publish, Right::Subscribe, Right::Act],
            ..Self::default()
        }
    }

    /// Whether it covers `lane`.
    pub fn has_lane(&self, lane: &str) -> bool {
        self.lanes.is_empty() || self.lanes.iter().any(|own| own == lane)
    }

    /// Gives a record the grant's scope if it has none, and returns its service: `named`, else its
    /// own, else the grant's only one.
    pub fn claim(&self, record: &mut Record, named: &str) -> Result<String, AccessError> {
        let (own, scope) = match &mut record.kind {
            Some(Kind::Failure(failure)) => (&*failure.service, &mut failure.scope),
            Some(Kind::Outcome(outcome)) => (&*outcome.service, &mut outcome.scope),
            Some(Kind::Quota(quota)) => (&*quota.service, &mut quota.scope),
            Some(Kind::Heartbeat(beat)) => (&*beat.service, &mut beat.scope),
            Some(Kind::Calls(calls)) => (&*calls.service, &mut calls.scope),
            None => return Err(AccessError::UnknownKind),
        };
        let only = match &self.services[..] {
            [only] => only,
            _ => "",
        };
        let first_given = [named, own, only].into_iter().find(|name| !name.is_empty());
        let service = text::service(first_given.unwrap_or(""));
        if scope.is_empty() {
            scope.clone_from(&self.scope);
        }
        self.check_service(&service)?;
        self.check_scope(Scope::new(scope).borrowed())?;
        Ok(service.into())
    }

    /// Whether the caller could know of `condition`.
    pub fn sees(&self, condition: &Condition) -> bool {
        let above = condition.standing && scope::contains(&condition.scope, &self.scope);
        self.check_service(&condition.service).is_ok() && (self.owns(condition) || above)
    }

    /// Whether `condition` is the caller's own, and not one that it merely lies under.
    pub fn owns(&self, condition: &Condition) -> bool {
        scope::contains(&self.scope, &condition.scope)
    }

    /// Whether it may read what `scope` wrote for engineers.
    pub(crate) fn reads_details(&self, scope: &str) -> bool {
        self.scope.is_empty() || (scope::contains(&self.scope, scope) && self.can.contains(&Right::Details))
    }

    /// Whether a guard can work with it, which takes publishing and a subscription by dependency.
    pub fn can_guard(&self) -> bool {
        self.can.contains(&Right::Publish) && self.can.contains(&Right::Subscribe) && self.reads_details(&self.scope)
    }

    /// Whether it sees only a part of what is in its lanes.
    pub fn is_partial(&self) -> bool {
        !self.scope.is_empty() || !self.services.is_empty() || !self.can.contains(&Right::Subscribe)
    }

    pub(crate) fn check_service(&self, service: &str) -> Result<(), AccessError> {
        if self.services.is_empty() || self.services.iter().any(|own| own == service) {
            return Ok(());
        }
        Err(AccessError::Service {
            service: service.into(),
            allowed: self.services.clone(),
        })
    }

    pub(super) fn check_scope(&self, scope: Scope<&str>) -> Result<(), AccessError> {
        if Scope::stored(&self.scope).contains(scope) {
            return Ok(());
        }
        Err(AccessError::Scope {
            scope: scope.as_str().into(),
            allowed: self.scope.clone(),
        })
    }
}
