//! What every request passes before it reaches a call: the browser rules, the token and a deadline.

use std::{net::IpAddr, sync::Arc, time::Duration};

use axum::{
    extract::{Query, Request, State},
    http::{HeaderValue, Method, StatusCode, header::*, uri::Authority},
    middleware::Next,
    response::{IntoResponse, Response},
};
use faultgate_core::model::text;
use tonic::Status;

use super::{console, dialect::Dialect, refusal::header, sdk::sentry};
use crate::config::Api;
use crate::service::{CallError, Service};

/// These need no token: probes cannot carry one, and the protos are public.
const PUBLIC: [&str; 2] = ["/grpc.health.v1.", "/grpc.reflection."];

pub(super) async fn guard(State(service): State<Arc<Service>>, request: Request, next: Next) -> Response {
    let (api, dialect) = (&service.config.api, Dialect::of(&request));
    let is_listed = |origin: &&HeaderValue| {
        api.allowed_origins
            .iter()
            .any(|own| own.as_bytes().eq_ignore_ascii_case(origin.as_bytes()))
    };
    let listed = request.headers().get(ORIGIN).filter(is_listed).cloned();
    let answer = admit(&service, request, listed.is_some(), next).await;
    let mut response = answer.unwrap_or_else(|status| dialect.refuse(status));

    let headers = response.headers_mut();
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    headers.insert(VARY, HeaderValue::from_static("origin"));
    headers.extend(listed.map(|origin| (ACCESS_CONTROL_ALLOW_ORIGIN, origin)));
    response
}

async fn admit(service: &Service, mut request: Request, listed: bool, next: Next) -> Result<Response, Status> {
    let config = &service.config;
    if config.listen.ip().is_loopback() && !config.auth.has_tokens() || !config.api.allowed_hosts.is_empty() {
        check_host(&config.api, &request)?;
    }
    if !listed && is_foreign(&request) {
        return Err(Status::permission_denied(
            "a page of another origin may not call this gateway; list it in api.allowed_origins",
        ));
    }
    if listed && request.method() == Method::OPTIONS {
        let allowed = [
            (ACCESS_CONTROL_ALLOW_METHODS, "GET, POST"),
            (
                ACCESS_CONTROL_ALLOW_HEADERS,
                "authorization, content-type, content-encoding, idempotency-key, last-event-id",
            ),
            (ACCESS_CONTROL_MAX_AGE, "600"),
        ];
        return Ok((StatusCode::NO_CONTENT, allowed).into_response());
    }
    let path = request.uri().path();
    if !PUBLIC.iter().any(|prefix| path.starts_with(prefix)) && !console::has(path) {
        let caller = service.keys.borrow().admit(token(&request).as_deref());
        let caller = caller.map_err(CallError::Token)?;
        request.extensions_mut().insert(caller);
    }
    // A stream answers at once and then goes on, so this bounds only the request.
    let limit = config.api.request_timeout;
    let late = |_| {
        Status::deadline_exceeded(format!(
            "the request took over {limit}; send it faster, or raise api.request_timeout"
        ))
    };
    tokio::time::timeout(Duration::from_millis(limit.0), next.run(request))
        .await
        .map_err(late)
}

/// A page can point a name of its own at 127.0.0.1, and is then of the same origin. Only the name gives it away.
pub(super) fn check_host(api: &Api, request: &Request) -> Result<(), Status> {
    let Some(authority) = authority(request) else {
        return Ok(());
    };
    let host = authority
        .parse::<Authority>()
        .map(|authority| authority.host().to_lowercase())
        .unwrap_or_default();
    let is_address = host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
    if is_address || host == "localhost" || api.allowed_hosts.iter().any(|own| own.eq_ignore_ascii_case(&host)) {
        return Ok(());
    }
    Err(Status::permission_denied(format!(
        "this gateway is not called {:?}; list it in api.allowed_hosts",
        text::name(&host)
    )))
}

/// Whether a browser sent it for a page of another origin. A link that someone follows is fine.
fn is_foreign(request: &Request) -> bool {
    let headers = request.headers();
    match headers.get(ORIGIN) {
        Some(origin) => origin
            .to_str()
            .ok()
            .and_then(|origin| origin.split_once("://"))
            .is_none_or(|(_, host)| Some(host) != authority(request)),
        None => {
            matches!(header(headers, "sec-fetch-site"), Some("cross-site" | "same-site"))
                && header(headers, "sec-fetch-dest") != Some("document")
        }
    }
}

fn authority(request: &Request) -> Option<&str> {
    let host = request.headers().get(HOST).map(|host| host.to_str().unwrap_or(""));
    request.uri().authority().map(Authority::as_str).or(host)
}

fn token(request: &Request) -> Option<String> {
    let given = header(request.headers(), "authorization").and_then(|value| value.split_once(' '));
    let given = given
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .map(|(_, token)| token.trim().into());
    let given = given.or_else(|| sentry::is_route(request.uri().path()).then(|| sentry::key(request))?);
    // `EventSource` cannot set a header. Elsewhere a token in the URL would only end up in logs.
    given.or_else(|| {
        let Query::<Vec<(String, String)>>(pairs) = Query::try_from_uri(request.uri()).ok()?;
        pairs
            .into_iter()
            .find(|(name, _)| name == "access_token" && request.uri().path() == "/v1/events")
            .map(|(_, token)| token)
    })
}
