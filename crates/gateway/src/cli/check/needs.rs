//! What a gateway needs of NATS: its streams, and the least permissions.

use serde_json::Value;

use crate::{
    bus::layout::{Layout, Role},
    config::Config,
};

/// The definitions of every lane's two streams.
pub(super) fn streams(config: &Config) -> impl Iterator<Item = Value> {
    layouts(config).flat_map(|layout| [layout.input_stream(&config.nats), layout.journal_stream(&config.nats)])
}

/// A block of nats-server's config for each role.
pub(super) fn permissions(config: &Config) -> String {
    let blocks = [Role::Gateway, Role::Follower, Role::Producer].map(|role| permissions_of(role, config));
    blocks.join("\n")
}

fn permissions_of(role: Role, config: &Config) -> String {
    let mut publish = Vec::new();
    let mut subscribe = Vec::new();
    for layout in layouts(config) {
        let (to_publish, to_subscribe) = layout.permissions(role);
        publish.extend(to_publish);
        subscribe.extend(to_subscribe);
    }
    subscribe.push(match role {
        Role::Gateway | Role::Follower => format!("{}.>", config.nats.inbox_prefix),
        Role::Producer => "_INBOX.>".into(),
    });

    let (name, comment) = match role {
        Role::Gateway => ("GATEWAY", "A gateway. It cannot create streams: see `--print streams`."),
        Role::Follower => ("FOLLOWER", "A gateway with --follow."),
        Role::Producer => ("PRODUCER", "A producer. Put its name in place of SERVICE."),
    };
    let mut block = format!("# {comment}\nFAULTGATE_{name} = {{\n");
    block += &list("publish", &publish);
    block += &list("subscribe", &subscribe);
    // An owner answers the probes of the other replicas.
    if matches!(role, Role::Gateway) {
        block += "  allow_responses: true\n";
    }
    block + "}\n"
}

fn list(key: &str, subjects: &[String]) -> String {
    let lines: String = subjects.iter().map(|subject| format!("    {subject:?}\n")).collect();
    format!("  {key}: [\n{lines}  ]\n")
}

fn layouts(config: &Config) -> impl Iterator<Item = Layout> {
    config.lanes.iter().map(|lane| Layout::new(&lane.0))
}
