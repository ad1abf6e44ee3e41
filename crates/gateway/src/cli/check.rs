//! `faultgate check`: would `serve` work with these settings? It changes nothing.

use std::time::Duration;

use serde_json::Value;

use super::print;
use crate::{
    app::reload::Live,
    bus::{
        Connection, Stream,
        layout::{Layout, Role},
    },
    config::{BusKind, Config, Sources},
    output::Outputs,
};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    sources: Sources,
    /// Check the settings only, without connecting to NATS
    #[arg(long)]
    offline: bool,
    /// Print what a locked-down NATS needs, without connecting to it
    #[arg(long, value_name = "WHAT")]
    print: Option<Print>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Print {
    /// Each stream's definition, one JSON object a line, for `nats stream add --config`
    Streams,
    /// The least permissions of a gateway, a follower and a producer, for nats-server's config
    Permissions,
}

pub(super) async fn run(args: Args) -> Result<(), String> {
    let config = args.sources.load()?;
    match args.print {
        Some(Print::Streams) => streams(&config).for_each(|stream| print(&stream.to_string())),
        Some(Print::Permissions) => print(&permissions(&config)),
        None => {
            Live::load(&config)?;
            let outputs = Outputs::load(&config)?.names().join(", ");
            let lanes: Vec<_> = config.lanes.iter().map(|lane| lane.0.as_str()).collect();
            print(&format!(
                "ok    settings: bus {}, lanes {}",
                config.bus.name(),
                lanes.join(", ")
            ));
            match (outputs.is_empty(), config.follow) {
                (true, _) => {}
                (false, true) => print(&format!("note  outputs: {outputs}; with --follow they send nothing")),
                (false, false) => print(&format!("ok    outputs: {outputs}; nothing was sent to them")),
            }
            if !args.offline && config.bus != BusKind::Memory {
                check_nats(&config).await?;
            }
        }
    }
    Ok(())
}

async fn check_nats(config: &Config) -> Result<(), String> {
    let connection = Connection::open(config, "check")
        .await
        .map_err(|error| error.to_string())?;
    let mut outage = connection.outage();
    let _ = tokio::time::timeout(Duration::from_secs(2), outage.wait_for(Option::is_none)).await;
    outage.borrow().clone().map_or(Ok(()), Err)?;
    print(&format!(
        "ok    NATS {} at {}",
        connection.client.server_info().version,
        config.nats.describe()
    ));

    let mut mistakes = Vec::new();
    // A follower reads only the journal, and may have no right to ask about the input.
    let used = |stream: &Value| config.bus == BusKind::Jetstream && (!config.follow || stream["discard"] == "new");
    for stream in streams(config)
        .filter(used)
        .map(|wanted| Stream::new(wanted, false, &connection, &connection))
    {
        let Some(info) = stream.info().await.map_err(|error| error.to_string())? else {
            print(&format!(
                "note  stream {} does not exist yet; a gateway without --follow creates it",
                stream.name
            ));
            continue;
        };
        let (fatal, harmless) = stream.differences(&info);
        if fatal.is_empty() {
            print(&format!(
                "ok    stream {}: {} messages",
                stream.name, info["state"]["messages"]
            ));
        }
        harmless
            .iter()
            .for_each(|difference| print(&format!("note  {difference}; it is left as it is")));
        mistakes.extend(fatal);
    }
    match mistakes.is_empty() {
        true => Ok(()),
        false => Err(format!(
            "{}\n`faultgate check --print streams` shows what is needed",
            mistakes.join("\n")
        )),
    }
}

fn layouts(config: &Config) -> impl Iterator<Item = Layout> {
    config.lanes.iter().map(|lane| Layout::new(&lane.0))
}

fn streams(config: &Config) -> impl Iterator<Item = Value> {
    layouts(config).flat_map(|layout| [layout.input_stream(&config.nats), layout.journal_stream(&config.nats)])
}

fn permissions(config: &Config) -> String {
    let own_inbox = format!("{}.>", config.nats.inbox_prefix);
    let roles = [
        (
            Role::Gateway,
            "GATEWAY",
            "A gateway. It cannot create streams: see `--print streams`.",
            own_inbox.as_str(),
        ),
        (Role::Follower, "FOLLOWER", "A gateway with --follow.", &own_inbox),
        (
            Role::Producer,
            "PRODUCER",
            "A producer. Put its name in place of SERVICE.",
            "_INBOX.>",
        ),
    ];
    let blocks = roles.map(|(role, name, comment, inbox)| {
        let (publish, subscribe): (Vec<_>, Vec<_>) = layouts(config).map(|layout| layout.permissions(role)).unzip();
        let list = |subjects: Vec<String>| subjects.iter().map(|subject| format!("    {subject:?}\n")).collect::<String>();
        let (publish, subscribe) = (list(publish.concat()), list([subscribe.concat(), vec![inbox.into()]].concat()));
        // An owner answers the probes of the other replicas.
        let responses = if matches!(role, Role::Gateway) { "  allow_responses: true\n" } else { "" };
        format!("# {comment}\nFAULTGATE_{name} = {{\n  publish: [\n{publish}  ]\n  subscribe: [\n{subscribe}  ]\n{responses}}}\n")
    });
    blocks.join("\n")
}
