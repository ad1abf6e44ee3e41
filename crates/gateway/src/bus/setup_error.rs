//! Mistakes in the settings for NATS, which stop a gateway from starting.

use crate::config::{FileError, InvalidNatsUrl};

#[derive(Debug, thiserror::Error)]
pub(crate) enum SetupError {
    #[error(transparent)]
    Url(#[from] InvalidNatsUrl),
    #[error(transparent)]
    File(#[from] FileError),
    #[error("{key} holds no NKey seed, which is a line that starts with SU")]
    NoSeed { key: &'static str },
    #[error("cannot sign with the seed in {key}")]
    CannotSign { key: &'static str },
    #[error("cannot set up NATS: {0}")]
    Client(#[from] async_nats::ConnectError),
}
