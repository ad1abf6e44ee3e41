//! The release binary beside three references. Run it with `make bench`; docs/performance.md has the method.

#![allow(clippy::unwrap_used, reason = "a panic is how a run refuses to report")]

mod alertmanager;
mod backlog;
mod harness;
mod live;
mod probes;
mod producer;
mod reference;
mod rows;
mod subscriber;
mod table;
mod usage;
mod workload;

use std::{process::ExitCode, time::Instant};

fn main() -> ExitCode {
    // The same threads as the gateway, since the reference readers are this program too.
    let threads = std::thread::available_parallelism().map_or(2, |cores| cores.get().clamp(2, 4));
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(threads)
        .enable_all()
        .build()
        .unwrap();
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let arguments: Vec<_> = arguments.iter().map(String::as_str).collect();
    match arguments[..] {
        ["--read", reader, url, messages] => {
            let reading = reference::read(reader == "naive", url.into(), messages.parse().unwrap());
            runtime.block_on(runtime.spawn(reading)).unwrap();
        }
        [] => runtime.block_on(measure(&rows::NAMES)),
        _ if arguments.iter().all(|name| rows::NAMES.contains(name)) => runtime.block_on(measure(&arguments)),
        _ => {
            eprintln!("usage: faultgate-bench [ROW]...\nrows: {}", rows::NAMES.join(" "));
            return ExitCode::from(2);
        }
    }
    let missed = table::missed();
    if missed.is_empty() {
        return ExitCode::SUCCESS;
    }
    eprintln!("\nThese targets were missed:\n- {}", missed.join("\n- "));
    ExitCode::FAILURE
}

async fn measure(names: &[&str]) {
    #[allow(
        deprecated,
        reason = "reqwest needs a provider, and this is the one that the gateway builds"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let (started, mut run) = (Instant::now(), rows::Run::default());
    println!("{}\n", usage::machine());
    table::header();
    for name in names {
        run.measure(name).await;
    }
    println!("\nThe run took {:.0?}.", started.elapsed());
}
