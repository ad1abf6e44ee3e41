//! The formats that outputs speak, one module each.
//!
//! To add one, write a module here with a type that implements [`Format`](super::format::Format), and
//! make one below. Its settings go in `config/outputs.rs`. `webhook` is the example for a format that
//! sends every change in order, `alertmanager` for one that keeps a receiver's state equal to ours, and `pager` for
//! one that tells people of incidents.

mod alertmanager;
mod pager;
mod webhook;

use std::sync::Arc;

use self::{pager::Pager, webhook::Webhook};
use super::{
    error::Mistake,
    format::{Format, Output},
};
use crate::config::{
    Config,
    outputs::{self, WebhookFormat},
};

/// Every output in the config, or what is wrong with it.
pub(super) fn load(config: &Config) -> Vec<Result<Output, Mistake>> {
    let mut outputs = Vec::new();
    outputs.extend(alertmanager::load(&config.alertmanager));
    outputs.extend(config.webhooks.iter().map(|settings| load_webhook(settings, config)));
    outputs
}

/// An entry of `[[webhooks]]`, in the format that it names.
fn load_webhook(settings: &outputs::Webhook, config: &Config) -> Result<Output, Mistake> {
    let mistake = |cause| Mistake::Setting {
        output: format!("webhook {}", settings.name),
        cause,
    };
    let format: Arc<dyn Format> = match settings.format {
        WebhookFormat::Standard => Arc::new(Webhook::new(settings).map_err(mistake)?),
        WebhookFormat::Slack | WebhookFormat::Pagerduty => Arc::new(Pager::new(settings, config).map_err(mistake)?),
    };
    Ok(Output {
        name: format!("webhook/{}", settings.name),
        lanes: settings.filter.lanes.clone(),
        format,
    })
}
