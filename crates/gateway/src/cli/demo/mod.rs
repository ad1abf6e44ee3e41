//! `faultgate demo`: a short story on private servers, or made-up traffic for a gateway of yours.

mod error;
mod records;
mod servers;
mod stage;
mod story;
mod traffic;

use std::io::{self, IsTerminal};

use faultgate_core::model::units::Span;
use tokio::signal::unix::{SignalKind, signal};

use self::{error::DemoError, servers::Servers, stage::Stage};
use super::{connection::Connection, output::OutputError};

#[derive(clap::Args)]
pub(super) struct Args {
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

pub(super) async fn run(args: Args) -> Result<(), DemoError> {
    // Before any child starts, so that no signal can end this process and leave one behind.
    let stopped = stop_signal().map_err(DemoError::Signals)?;
    let result = if args.traffic {
        traffic::send(&args.connection, args.duration, stopped).await
    } else {
        play_until(stopped, &args).await
    };
    match result {
        Err(DemoError::Output(OutputError::PipeClosed)) => Ok(()),
        result => result,
    }
}

async fn play_until(stopped: impl Future<Output = ()>, args: &Args) -> Result<(), DemoError> {
    let stay = args.stay || io::stdout().is_terminal();
    let mut servers = Servers::default();
    let result = tokio::select! {
        // Ctrl-C reaches the children too, and their exit is then no error.
        biased;
        () = stopped => Ok(()),
        result = play(&mut servers, &args.connection, stay) => result,
    };
    servers.stop().await;
    result
}

async fn play(servers: &mut Servers, connection: &Connection, stay: bool) -> Result<(), DemoError> {
    let addresses = servers.start().await?;
    let story = async {
        let mut stage = Stage::open(connection, &addresses).await?;
        story::tell(&mut stage, &addresses, stay).await
    };
    tokio::select! {
        biased;
        error = servers.exited() => Err(error.into()),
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
