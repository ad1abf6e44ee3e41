//! `faultgate demo`: a short story on private servers, or made-up traffic for a gateway of yours.

mod records;
mod servers;
mod story;
mod traffic;

use std::io::{self, IsTerminal};

use faultgate_core::model::units::Span;
use tokio::signal::unix::{SignalKind, signal};

use self::{servers::Servers, story::Story};
use super::{
    connect::Connection,
    render::{self, Stop},
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// In place of the story, send varied traffic to the gateway at --gateway until stopped
    #[arg(long)]
    traffic: bool,
    /// Stop the traffic after this long, such as 60s or 5m
    #[arg(long, requires = "traffic")]
    duration: Option<Span>,
    /// Stay up after the story until stopped, even if the output is not a terminal
    #[arg(long, conflicts_with = "traffic")]
    stay: bool,
    #[command(flatten)]
    connection: Connection,
}

pub(crate) async fn run(args: Args) -> Result<(), String> {
    // Before any child starts, so that no signal can end this process and leave one behind.
    let stopped = stop_signal().map_err(|error| format!("cannot listen for signals: {error}"))?;
    if args.traffic {
        return render::finish(traffic::send(&args.connection, args.duration, stopped).await);
    }
    let mut servers = Servers::default();
    let result = tokio::select! {
        // Ctrl-C reaches the children too, and their exit is then no error.
        biased;
        () = stopped => Ok(()),
        result = play(&mut servers, &args.connection, args.stay || io::stdout().is_terminal()) => result,
    };
    servers.stop().await;
    render::finish(result)
}

async fn play(servers: &mut Servers, connection: &Connection, stay: bool) -> Result<(), Stop> {
    let addresses = servers.start().await?;
    let story = async {
        let mut story = Story::open(connection, &addresses).await?;
        story.play().await?;
        story.close(&addresses, stay).await
    };
    tokio::select! {
        biased;
        why = servers.exited() => Err(why.into()),
        result = story => result,
    }
}

fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hangup.recv() => {}
        }
    })
}
