//! A URL's query as a request's fields.

use axum::{extract::FromRequestParts, http::request::Parts};
use faultgate_core::model::{duration, text};
use faultgate_proto::{
    Duration, Named,
    v1::{Category, Loudness, SubscribeRequest, Tier},
};
use tonic::Status;

use super::refusal::Refusal;

/// Names match in snake or camel case. Lists may be repeated or separated by commas.
pub(super) struct Query(Vec<(String, String)>);

impl<S: Sync> FromRequestParts<S> for Query {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Refusal> {
        let pairs = axum::extract::Query::try_from_uri(&parts.uri)
            .map_err(|error| Status::invalid_argument(error.body_text()))?;
        Ok(Self(pairs.0))
    }
}

impl Query {
    pub(super) fn one(&mut self, name: &str) -> Option<String> {
        self.take(name).pop()
    }

    pub(super) fn text(&mut self, name: &str) -> String {
        self.one(name).unwrap_or_default()
    }

    pub(super) fn parsed<T: std::str::FromStr + Default>(&mut self, name: &str, expected: &str) -> Result<T, Status> {
        let Some(value) = self.one(name) else {
            return Ok(T::default());
        };
        let parsed = value.to_lowercase().parse();
        parsed.map_err(|_| Status::invalid_argument(format!("{name} must be {expected}")))
    }

    /// A length of time, such as `24h` or `90s`.
    pub(super) fn duration(&mut self, name: &str) -> Result<Option<Duration>, Status> {
        let refusal = || Status::invalid_argument(format!("{name} must be a length of time, such as 24h or 90m"));
        let parse = |value: String| duration::parse(&value).map(Duration::from).ok_or_else(refusal);
        self.one(name).map(parse).transpose()
    }

    /// The filter that subscribing and listing share.
    pub(super) fn filter(&mut self) -> Result<SubscribeRequest, Status> {
        Ok(SubscribeRequest {
            lane: self.text("lane"),
            services: self.list("services", "service"),
            scope: self.one("scope"),
            tiers: numbers::<Tier>("tiers", self.list("tiers", "tier"))?,
            categories: numbers::<Category>("categories", self.list("categories", "category"))?,
            codes: self.list("codes", "code"),
            dependencies: self.list("dependencies", "dependency"),
            environments: self.list("environments", "environment"),
            min_loudness: numbers::<Loudness>("min_loudness", self.take("min_loudness"))?
                .pop()
                .unwrap_or(0),
            ..SubscribeRequest::default()
        })
    }

    /// Refuses what is left over, since a mistyped filter would silently let everything through.
    pub(super) fn finish(self) -> Result<(), Status> {
        let Some((name, _)) = self.0.first() else {
            return Ok(());
        };
        let name = text::name(name);
        let message = format!("unknown parameter {name:?}; use the request's field names");
        Err(Status::invalid_argument(message))
    }

    pub(super) fn list(&mut self, plural: &str, singular: &str) -> Vec<String> {
        let given = [self.take(plural), self.take(singular)].concat();
        let values = given.iter().flat_map(|list| list.split(',')).map(str::trim);
        values.filter(|value| !value.is_empty()).map(Into::into).collect()
    }

    fn take(&mut self, name: &str) -> Vec<String> {
        let name = name.replace('_', "");
        self.0
            .extract_if(.., |(key, _)| key.replace('_', "").eq_ignore_ascii_case(&name))
            .map(|(_, value)| value)
            .collect()
    }
}

fn numbers<T: Named>(field: &str, names: Vec<String>) -> Result<Vec<i32>, Status> {
    let number = |name: &String| name.parse().or_else(|_| T::parse(name).map(Into::into));
    names
        .iter()
        .map(number)
        .collect::<Result<_, _>>()
        .map_err(|error| Status::invalid_argument(format!("{field}: {error}")))
}
