//! The story. Each step publishes as a producer would, then prints the feed until the effect shows.

use std::env;

use faultgate_proto::v1::{
    Condition, Failure, Loudness, NoticeKind,
    OutcomeKind::{Reconnected, Recovered},
};

use super::{
    error::DemoError,
    records::{NO_MODEL, QUOTA, RATE_LIMITED, REFUSED, guarded_calls, outcome, record},
    servers::{Addresses, OPS_ADDRESS_DEFAULT},
    stage::Stage,
};
use crate::cli::{
    connection::ADDRESS_DEFAULT,
    render::{DIM, paint},
};

const DATABASE: &str = "orders-db:5432";
/// The services that need the database, each with its number of failures in hundreds, and the words of its driver.
const SHOP: [(&str, usize, &str); 3] = [
    ("checkout", 70, "Error: connect ECONNREFUSED orders-db:5432"),
    ("billing", 20, "dial tcp orders-db:5432: connect: connection refused"),
    (
        "shipping",
        10,
        "java.net.ConnectException: Connection refused: orders-db:5432",
    ),
];

pub(super) async fn tell(stage: &mut Stage, addresses: &Addresses, stay: bool) -> Result<(), DemoError> {
    introduce(stage, addresses).await?;
    play_the_outage(stage).await?;
    play_smaller_failures(stage).await?;
    stage.chapter("The counts,", "as the gateway has them:")?;
    stage.print_totals().await?;
    stage.print_standing(Vec::new()).await?;
    stage.chapter("The incidents,", "as a person would be told of them:")?;
    stage.print_incidents().await?;
    suggest_next_steps(stage, addresses, stay).await
}

async fn introduce(stage: &mut Stage, addresses: &Addresses) -> Result<(), DemoError> {
    stage.say(format_args!("A gateway is up at http://{}.", addresses.api))?;
    stage.say(match &addresses.nats {
        Some(url) => format!("Producers publish protobuf to a private nats-server at {url}."),
        None => "No nats-server was found, so it runs on the memory bus and producers use gRPC.".into(),
    })?;
    stage.say("Tier A: a person must act. Tier B: wait. Tier C: one request failed.\n")?;
    // The snapshot, which is empty: whatever is published from here on arrives as an update.
    stage.print_next().await?;
    Ok(())
}

async fn play_the_outage(stage: &mut Stage) -> Result<(), DemoError> {
    stage.chapter(
        "1. A database stops.",
        "Three services fail 10,000 times, each in the words of its own driver.",
    )?;
    for (service, hundreds, message) in SHOP {
        let failure = record(Failure {
            message: message.into(),
            ..Failure::default()
        });
        for _ in 0..hundreds {
            stage.publish(service, vec![failure.clone(); 100]).await?;
        }
    }
    stage.print_all_failures().await?;

    stage.chapter(
        "2. The guard holds.",
        "Checkout's calls keep failing, so all its replicas are told to stop calling.",
    )?;
    stage
        .publish("checkout", vec![guarded_calls(DATABASE, 0, 7000, "")])
        .await?;
    let circuit = stage.print_until(holds_calls).await?;

    stage.chapter(
        "3. One page.",
        "The outage has lasted, so it turns to notify. That takes 2 min, or 3 s in this demo.",
    )?;
    stage.print_until(pages).await?;

    stage.chapter(
        "4. The database is back.",
        "One call is let through, and works. Nobody has to say that the outage is over.",
    )?;
    stage.ask_to_probe(&circuit.id).await?;
    stage
        .publish("checkout", vec![guarded_calls(DATABASE, 1, 0, &circuit.id)])
        .await?;
    for (service, ..) in SHOP {
        stage
            .publish(service, vec![guarded_calls(DATABASE, 250, 0, "")])
            .await?;
    }
    for (service, ..) in SHOP {
        stage.print_until(ends(service, REFUSED.code)).await?;
    }

    stage.chapter("5. Afterwards,", "all of it is one incident:")?;
    stage.print_timeline(&circuit.incident_id).await
}

async fn play_smaller_failures(stage: &mut Stage) -> Result<(), DemoError> {
    stage.chapter(
        "6. A hard block.",
        "Tenant acme loses its connection, and runs out of quota.",
    )?;
    stage
        .publish("assistant", vec![REFUSED.at("acme"), QUOTA.at("acme")])
        .await?;
    stage.print_all_failures().await?;
    stage.say("The connection comes back. That ends tier B, but a person must still add quota:")?;
    stage
        .publish("assistant", vec![outcome(Reconnected, "acme", &[])])
        .await?;
    stage.print_until(ends("assistant", REFUSED.code)).await?;
    stage.print_standing(vec!["assistant".into()]).await?;

    stage.chapter(
        "7. A fallback.",
        "Search loses its ranking model, and serves the request by keywords.",
    )?;
    stage
        .publish("search", vec![NO_MODEL.fallback("", "ranking", "keywords")])
        .await?;
    stage.print_all_failures().await?;

    stage.chapter(
        "8. A recovery.",
        "Four emails are throttled. Three get through, and one runs out of retries.",
    )?;
    let emails = ["email-1", "email-2", "email-3", "email-4"];
    stage
        .publish("mailer", emails.map(|id| RATE_LIMITED.attempt("", id, 1)).into())
        .await?;
    stage.print_all_failures().await?;
    let retries = [2, 3].map(|attempt| RATE_LIMITED.attempt("", emails[3], attempt));
    let ending = [outcome(Recovered, "", &emails[..3])].into_iter().chain(retries);
    stage.publish("mailer", ending.collect()).await?;
    stage.print_until(ends("mailer", RATE_LIMITED.code)).await?;
    stage.print_all_failures().await
}

fn holds_calls(_: NoticeKind, condition: &Condition) -> bool {
    condition.hold
}

fn pages(_: NoticeKind, condition: &Condition) -> bool {
    condition.loudness() == Loudness::Notify
}

fn ends(service: &'static str, code: &'static str) -> impl Fn(NoticeKind, &Condition) -> bool {
    move |kind, condition| kind == NoticeKind::Ended && condition.service == service && condition.code == code
}

/// With `stay`, the feed then goes on for good.
async fn suggest_next_steps(stage: &mut Stage, addresses: &Addresses, stay: bool) -> Result<(), DemoError> {
    let (api, ops) = if stay {
        stage.chapter("Try next,", "in another terminal:")?;
        (addresses.api.to_string(), addresses.ops.to_string())
    } else {
        stage.chapter(
            "Try next.",
            "On a terminal, or with --stay, the demo stays up for these; now it stops.",
        )?;
        (ADDRESS_DEFAULT.into(), OPS_ADDRESS_DEFAULT.into())
    };
    let program = env::args_os()
        .next()
        .map_or("faultgate".into(), |name| name.to_string_lossy().into_owned());
    if api != ADDRESS_DEFAULT || env::var_os("FAULTGATE_GATEWAY").is_some() {
        stage.say(format_args!("  export FAULTGATE_GATEWAY={api}"))?;
    }
    stage.say(format_args!(
        "  {program} status\n  \
             {program} incidents\n  \
             {program} send --service shop --code DISK_FULL 'no space left on /data'\n  \
             {program} send --service assistant --scope acme --outcome recovered\n  \
             {program} demo --traffic --duration 10s\n  \
             curl -N http://{api}/v1/events\n  \
             curl http://{ops}/metrics"
    ))?;
    stage.chapter("See it,", "in a browser:")?;
    stage.say(format_args!(
        "  http://{api}/      the console\n  \
             http://{api}/chat  a chat page whose buttons cause each kind of failure"
    ))?;
    if !stay {
        return Ok(());
    }
    stage.say(paint(DIM, "\nThe feed goes on below. Ctrl-C stops everything."))?;
    loop {
        stage.print_next().await?;
    }
}
