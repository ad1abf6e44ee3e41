//! The command line. Each command has a file of its name, with its flags, its errors and a `run`.
//!
//! `connection` reaches a gateway, `render`, `report` and `document` make text, and `output` writes it.

mod check;
mod classify;
mod connection;
mod demo;
mod dismiss;
mod document;
mod exec;
mod explain;
mod feed_printer;
mod health;
mod incidents;
mod output;
mod policy;
mod render;
mod report;
mod report_flags;
mod send;
mod status;
mod tail;
mod token;

use std::{
    error::Error,
    io::{self, Write},
    process::ExitCode,
    time::Duration,
};

use clap::{CommandFactory, Parser};

use crate::{app, config::Sources};

/// An error gateway: failure records in; a tiered, batched, rate-limited feed out.
#[derive(Parser)]
#[command(name = "faultgate", version, after_help = "New here? Run `faultgate demo`.")]
enum Command {
    /// Run the gateway
    Serve(Sources),
    /// Show what the gateway makes of an error's text, without a server
    Classify(classify::Args),
    /// Play a short story on a private gateway, or send made-up traffic to yours
    Demo(demo::Args),
    /// Report a failure, an outcome or a count of calls
    Send(send::Args),
    /// Follow the feed
    Tail(tail::Args),
    /// Show the lanes, the totals and what stands now
    Status(status::Args),
    /// List the incidents, or show one as a timeline
    Incidents(incidents::Args),
    /// End a condition, an incident or all that match a filter
    Dismiss(dismiss::Args),
    /// Say what failed, why, whether it has happened before and what to try
    Explain(explain::Args),
    /// Run a command, and report and explain its failure
    Exec(exec::Args),
    /// Make a token for trying things out
    Token(token::Args),
    /// Check the config and NATS, or print what NATS needs
    Check(check::Args),
    /// Exit with 0 if the local gateway is alive; a probe for images without a shell
    Health(health::Args),
    /// Print a completion script
    Completions {
        /// The shell that it is for
        shell: clap_complete::Shell,
    },
}

/// Runs the `faultgate` command with this process's arguments.
pub fn main() -> ExitCode {
    // Before any TLS is set up: rustls panics if it has to choose a provider.
    #[allow(
        deprecated,
        reason = "ring has no post-quantum key exchange, but builds with only a C compiler"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    match start(Command::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            let _ = writeln!(io::stderr(), "faultgate: {error}");
            ExitCode::FAILURE
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("cannot start threads: {0}")]
struct RuntimeError(#[source] io::Error);

fn start(command: Command) -> Result<(), Box<dyn Error>> {
    // A sidecar on a large node should not start a thread for each of the node's cores.
    let threads = std::thread::available_parallelism().map_or(2, |cores| cores.get().clamp(2, 4));
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(threads)
        .enable_all()
        .build()
        .map_err(RuntimeError)?;
    let result = runtime.block_on(run(command));
    runtime.shutdown_timeout(Duration::from_millis(100));
    result
}

/// Each command has an error type of its own. They are boxed here, where all that is left is to print them.
async fn run(command: Command) -> Result<(), Box<dyn Error>> {
    match command {
        Command::Serve(sources) => app::run(sources).await?,
        Command::Classify(args) => classify::run(&args)?,
        Command::Demo(args) => demo::run(args).await?,
        Command::Send(args) => send::run(args).await?,
        Command::Tail(args) => tail::run(args).await?,
        Command::Status(args) => status::run(args).await?,
        Command::Incidents(args) => incidents::run(args).await?,
        Command::Dismiss(args) => dismiss::run(args).await?,
        Command::Explain(args) => explain::run(args).await?,
        Command::Exec(args) => exec::run(args).await?,
        Command::Token(args) => token::run(args)?,
        Command::Check(args) => check::run(args).await?,
        Command::Health(args) => health::run(args).await?,
        Command::Completions { shell } => print_completions(shell),
    }
    Ok(())
}

fn print_completions(shell: clap_complete::Shell) {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "faultgate", &mut script);
    output::say(&String::from_utf8_lossy(&script));
}
