//! Times what a guard adds to a call that takes no time. Run it with `make bench-stages`.

use std::{error::Error, future::ready, hint::black_box, io, net::TcpListener, time::Instant};

use faultgate_client::{Gateway, Reporter};

const CALLS: u32 = 200_000;
const ROUNDS: usize = 5;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    // A call that passes never waits for the gateway, so one that does not answer will do.
    let silent = TcpListener::bind("127.0.0.1:0")?;
    let gateway = Gateway::new(&format!("http://{}", silent.local_addr()?))?;
    let reporter = Reporter::builder("chat").environment("production").grpc(gateway)?;
    let openai = reporter.dependency("openai").scoped("acme/chat7");
    let works = || ready(io::Result::Ok(black_box(1)));

    time("Guarded call", async || openai.guard(works()).await.is_ok()).await;
    time("Guarded call, naming its dependency and scope", async || {
        let openai = reporter.dependency("openai").scoped("acme/chat7");
        openai.guard(works()).await.is_ok()
    })
    .await;

    let refused = ready(io::Result::<()>::Err(io::ErrorKind::ConnectionRefused.into()));
    assert!(openai.guard(refused).await.is_err());
    time("Guarded call, counted after a failure", async || {
        openai.guard(works()).await.is_ok()
    })
    .await;
    Ok(())
}

/// Prints the median of the rounds. `call` returns whether it passed.
async fn time(name: &str, call: impl AsyncFn() -> bool) {
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        let began = Instant::now();
        for _ in 0..CALLS {
            assert!(call().await);
        }
        rounds.push(began.elapsed() / CALLS);
    }
    rounds.sort();
    println!("{name:<48}{:>6} ns", rounds[ROUNDS / 2].as_nanos());
}
