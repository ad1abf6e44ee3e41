//! The story. Each step publishes as a producer would, then prints the feed until the effect shows.

use std::env;

use faultgate_proto::v1::OutcomeKind::{Reconnected, Recovered};

use super::{
    error::DemoError,
    records::{NO_MODEL, QUOTA, RATE_LIMITED, REFUSED, TIMEOUT, outcome},
    servers::{Addresses, OPS_ADDRESS_DEFAULT},
    stage::Stage,
};
use crate::cli::{
    connection::ADDRESS_DEFAULT,
    render::{DIM, paint},
};

pub(super) async fn tell(stage: &mut Stage, addresses: &Addresses, stay: bool) -> Result<(), DemoError> {
    introduce(stage, addresses).await?;
    play_chapters(stage).await?;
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

async fn play_chapters(stage: &mut Stage) -> Result<(), DemoError> {
    stage.chapter(
        "1. A storm.",
        "The payment provider hangs, and checkout fails 10,000 times.",
    )?;
    for _ in 0..100 {
        stage.publish("checkout", vec![TIMEOUT.at(""); 100]).await?;
    }
    stage.step("checkout", vec![TIMEOUT.calls("", 0, 10_000)], None).await?;

    stage.chapter(
        "2. A hard block.",
        "Tenant acme loses its connection, and runs out of quota.",
    )?;
    stage
        .step("assistant", vec![REFUSED.at("acme"), QUOTA.at("acme")], None)
        .await?;
    stage.say("The connection comes back. That ends tier B, but a person must still add quota:")?;
    stage
        .step("assistant", vec![outcome(Reconnected, "acme", &[])], Some(REFUSED))
        .await?;
    stage.print_standing(vec!["assistant".into()]).await?;

    stage.chapter(
        "3. A fallback.",
        "Search loses its ranking model, and serves the request by keywords.",
    )?;
    stage
        .step("search", vec![NO_MODEL.fallback("", "ranking", "keywords")], None)
        .await?;

    stage.chapter(
        "4. A recovery.",
        "Four emails are throttled. Three get through, and one runs out of retries.",
    )?;
    let emails = ["email-1", "email-2", "email-3", "email-4"];
    stage
        .step("mailer", emails.map(|id| RATE_LIMITED.attempt("", id, 1)).into(), None)
        .await?;
    let retries = [2, 3].map(|attempt| RATE_LIMITED.attempt("", emails[3], attempt));
    let ending = [outcome(Recovered, "", &emails[..3])].into_iter().chain(retries);
    stage.step("mailer", ending.collect(), Some(RATE_LIMITED)).await?;

    stage.chapter(
        "5. An outage ends by itself.",
        "Checkout's calls to the payment provider work again, and nobody has to say so.",
    )?;
    let working = vec![TIMEOUT.calls("", 250, 0)];
    stage.step("checkout", working, Some(TIMEOUT)).await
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
