//! Why the demo stops early.

use std::{ffi::OsString, io};

use crate::cli::{connection::GatewayError, output::OutputError, render::plain};

#[derive(Debug, thiserror::Error)]
pub(in crate::cli) enum DemoError {
    #[error("cannot listen for signals: {0}")]
    Signals(#[source] io::Error),
    #[error(transparent)]
    Server(#[from] ServerError),
    #[error("the demo's gateway did not get ready in time")]
    NotReady,
    #[error("cannot reach {url}: {source}")]
    NatsConnect {
        url: String,
        source: async_nats::ConnectError,
    },
    #[error("cannot publish to NATS: {0}")]
    NatsPublish(#[from] async_nats::PublishError),
    #[error("the feed did not show this step in time")]
    StepNotShown,
    #[error("the demo's gateway closed the feed")]
    FeedClosed,
    #[error(transparent)]
    Gateway(#[from] GatewayError),
    #[error(transparent)]
    Output(#[from] OutputError),
}

/// One of the demo's private servers did not start, or stopped.
#[derive(Debug, thiserror::Error)]
pub(in crate::cli) enum ServerError {
    #[error("cannot find faultgate's own binary: {0}")]
    OwnBinary(#[source] io::Error),
    #[error("cannot start the gateway: {0}")]
    StartGateway(#[source] io::Error),
    #[error("cannot make a temporary folder: {0}; set TMPDIR to a writable one")]
    TemporaryFolder(#[source] io::Error),
    #[error("cannot run {program:?}: {source}; set NATS_SERVER to a nats-server binary")]
    StartNats { program: OsString, source: io::Error },
    #[error("{name} stopped{}", last_words(last_line))]
    Stopped { name: &'static str, last_line: String },
    #[error("{name} did not start in time{}", last_words(last_line))]
    SlowStart { name: &'static str, last_line: String },
}

fn last_words(last_line: &str) -> String {
    match last_line {
        "" => ", and logged nothing".into(),
        line => format!("; its last log line was: {}", plain(line)),
    }
}
