//! What a request's path and an envelope's DSN say.
//!
//! An SDK posts to its DSN's path with `api/` before the project, so the DSN
//! `http://TOKEN@host/sentry/LANE/SERVICE/1` leads to `/sentry/LANE/SERVICE/api/1/envelope/`.

use axum::http::Uri;
use percent_encoding::percent_decode_str;
use tonic::Status;

use crate::ingest::Destination;

#[derive(Clone, Copy)]
pub(super) enum Endpoint {
    Envelope,
    /// One event, from an SDK that is older than envelopes.
    Store,
}

/// What a DSN does not give is left empty.
#[derive(Default)]
pub(super) struct Dsn {
    pub(super) key: Option<String>,
    pub(super) to: Destination,
}

impl Dsn {
    pub(super) fn parse(dsn: &str) -> Option<Self> {
        let dsn: Uri = dsn.trim().parse().ok()?;
        let user = dsn.authority()?.as_str().rsplit_once('@');
        // Old DSNs have a secret after the key.
        let key = user.and_then(|(user, _host)| user.split(':').next());
        let segments = segments(dsn.path());
        let (_project, prefix) = segments.split_last()?;
        Some(Self {
            key: key.map(decoded),
            to: destination(prefix).unwrap_or_default(),
        })
    }
}

pub(super) fn of_path(path: &str) -> Result<(Endpoint, Destination), Status> {
    let segments = segments(path);
    let found = match &segments[..] {
        [prefix @ .., "api", _, "envelope"] => Some(Endpoint::Envelope).zip(destination(prefix)),
        [prefix @ .., "api", _, "store"] => Some(Endpoint::Store).zip(destination(prefix)),
        _ => None,
    };
    found.ok_or_else(|| {
        Status::not_found(
            "only envelopes and events are taken, from a DSN such as http://TOKEN@HOST:7477/sentry/SERVICE/1",
        )
    })
}

/// `prefix` is a DSN's path without the project.
fn destination(prefix: &[&str]) -> Option<Destination> {
    let (lane, service) = match *prefix {
        [] | ["sentry"] => ("", ""),
        ["sentry", service] => ("", service),
        ["sentry", lane, service] => (lane, service),
        _ => return None,
    };
    Some(Destination {
        lane: lane.into(),
        service: decoded(service),
        ..Destination::default()
    })
}

fn segments(path: &str) -> Vec<&str> {
    path.trim_matches('/').split('/').collect()
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into()
}
