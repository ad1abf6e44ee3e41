//! Picks the protocol in which to refuse a request that has not reached its route.

use axum::{extract::Request, response::Response};
use tonic::Status;

use super::{
    refusal::{is_grpc, respond},
    sdk::{otlp, sentry},
};

/// The protocol that a request's sender expects a refusal in.
#[derive(Clone, Copy)]
pub(super) enum Dialect {
    Own { grpc: bool },
    Otlp(otlp::Transport),
    Sentry,
}

impl Dialect {
    pub(super) fn of(request: &Request) -> Self {
        match request.uri().path() {
            path if otlp::is_route(path) => Self::Otlp(otlp::Transport::of(request.headers())),
            path if sentry::is_route(path) => Self::Sentry,
            _ => Self::Own {
                grpc: is_grpc(request.headers()),
            },
        }
    }

    pub(super) fn refuse(self, status: Status) -> Response {
        match self {
            Self::Own { grpc } => respond(status, grpc),
            Self::Otlp(transport) => transport.refuse(status),
            Self::Sentry => sentry::refuse(status),
        }
    }
}
