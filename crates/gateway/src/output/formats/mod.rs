//! The formats that outputs speak, one module each.
//!
//! To add one, write a module here with a type that implements [`Format`](super::format::Format) and a `load`
//! function, and call that below. Its settings go in `config/outputs.rs`. `webhook` is the example for a format that
//! sends every change in order, and `alertmanager` for one that keeps a receiver's state equal to ours.

mod alertmanager;
mod webhook;

use super::{error::Mistake, format::Output};
use crate::config::Config;

/// Every output in the config, or what is wrong with it.
pub(super) fn load(config: &Config) -> Vec<Result<Output, Mistake>> {
    let mut outputs = Vec::new();
    outputs.extend(alertmanager::load(&config.alertmanager));
    outputs.extend(config.webhooks.iter().map(webhook::load));
    outputs
}
