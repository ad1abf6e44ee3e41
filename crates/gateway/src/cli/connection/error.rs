//! What a command says when it cannot get an answer from a gateway.

use std::{error::Error, time::Duration};

use tonic::{Code, Status};

use crate::{cli::render::plain, config::FileError};

/// Why there is no answer, and the way out.
#[derive(Debug, thiserror::Error)]
pub(in crate::cli) enum GatewayError {
    #[error("{0:?} is not a gateway's address; give --gateway as HOST:PORT or an http(s) URL")]
    Address(String),
    #[error(transparent)]
    CredentialsFile(#[from] FileError),
    #[error("cannot set up TLS: {}; check --ca-file, --cert-file and --key-file", root_cause(.0))]
    TlsSetup(#[source] tonic::transport::Error),
    #[error("TLS with {gateway} failed: {cause}. Check --ca-file, and --cert-file if it asks for one")]
    Tls { gateway: String, cause: String },
    #[error(
        "cannot reach a gateway at {gateway}: {cause}. Start one with `faultgate serve` or `faultgate demo`, \
         or name another with --gateway"
    )]
    Unreachable { gateway: String, cause: String },
    #[error(
        "no faultgate API answered at {gateway}: {cause}. Check that --gateway names the API port \
         (7477 by default), with https:// only if it has TLS"
    )]
    NotTheApi { gateway: String, cause: String },
    #[error("the gateway at {gateway} says: {cause}")]
    Refused { gateway: String, cause: String },
    #[error("the gateway at {gateway} did not answer within {:.0} s", patience.as_secs_f32())]
    TooSlow { gateway: String, patience: Duration },
}

impl GatewayError {
    /// What it means that a call to `gateway` failed with `status`.
    pub(super) fn of_call(gateway: &str, status: &Status) -> Self {
        let gateway = gateway.to_owned();
        let cause = cause(status);
        let from_network = status.source().is_some();
        // tonic has no code of its own for an answer in plain HTTP, such as the ops port's, or for one without TLS.
        let other_protocol =
            cause.contains("while receiving response with status") || cause.contains("corrupt message");
        if from_network && cause.to_lowercase().contains("certificate") {
            Self::Tls { gateway, cause }
        } else if from_network && !other_protocol && status.code() == Code::Unavailable {
            Self::Unreachable { gateway, cause }
        } else if from_network || other_protocol || status.code() == Code::Unimplemented {
            Self::NotTheApi { gateway, cause }
        } else {
            Self::Refused { gateway, cause }
        }
    }
}

/// Whether the same call could succeed later.
pub(in crate::cli) fn is_transient(status: &Status) -> bool {
    use Code::{Aborted, Cancelled, DeadlineExceeded, Internal, ResourceExhausted, Unavailable, Unknown};
    matches!(
        status.code(),
        Aborted | Cancelled | DeadlineExceeded | Internal | ResourceExhausted | Unavailable | Unknown
    )
}

/// The gateway's own words, or else what the network said.
pub(in crate::cli) fn cause(status: &Status) -> String {
    let cause = match status.source() {
        Some(source) => root_cause(source),
        None if status.message().is_empty() => status.code().description().to_lowercase(),
        None => status.message().into(),
    };
    plain(&cause)
}

fn root_cause(mut error: &dyn Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}
