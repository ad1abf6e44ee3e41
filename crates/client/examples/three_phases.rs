//! A service starts in three independent phases, of which one fails. It becomes ready all the
//! same, shows `degraded`, and heals.
//!
//! ```sh
//! faultgate serve --bus memory &
//! cargo run -p faultgate-client --example three_phases -- http://127.0.0.1:7477
//! ```

use std::{
    error::Error,
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use faultgate_client::{
    Gateway, Reporter,
    proto::Named,
    v1::{StatusLevel, SubscribeRequest},
};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let url = std::env::args()
        .nth(1)
        .unwrap_or_else(|| "http://127.0.0.1:7477".into());
    let story = run(Gateway::new(&url)?, |line| println!("{line}"));
    tokio::time::timeout(Duration::from_secs(30), story)
        .await
        .map_err(|_| format!("no gateway answers at {url}"))?
}

/// Plays the story, and tells it to `say`.
pub async fn run(gateway: Gateway, mut say: impl FnMut(String)) -> Result<(), Box<dyn Error>> {
    // What a status bar would do.
    let mut feed = gateway.subscribe(SubscribeRequest {
        services: vec!["studio".into()],
        ..Default::default()
    });
    while feed.status().is_none() {
        feed.next().await?;
    }

    let reporter = Reporter::builder("studio").grpc(gateway)?;
    let registry = Arc::new(AtomicBool::new(false));
    let is_up = Arc::clone(&registry);
    let settings = reporter
        .fallback("settings", "built-in")
        .primary(|| async { io::Result::Ok("the user's") });
    let plugins = reporter.fallback("plugins", 0).primary(|| async { io::Result::Ok(5) });
    let models = reporter
        .fallback("model-list", vec![])
        .cached(Some(vec!["small"]))
        .primary(move || {
            let refused = io::Error::from(io::ErrorKind::ConnectionRefused);
            std::future::ready(if is_up.load(Relaxed) {
                Ok(vec!["small", "large"])
            } else {
                Err(refused)
            })
        });

    // No phase waits for another, and none can fail the start.
    let (first, second, third) = tokio::join!(settings.get(), plugins.get(), models.get());
    say(format!(
        "ready: settings {:?}, plugins {:?}, models {:?}",
        first.source, second.source, third.source
    ));

    for level in [StatusLevel::Degraded, StatusLevel::Ok] {
        while feed.status().is_none_or(|status| status.level() != level) {
            feed.next().await?;
        }
        say(format!("{}: models {:?}", level.name(), models.current().value));
        // The model registry comes back, and the chain finds out by itself.
        registry.store(true, Relaxed);
    }
    Ok(reporter.flush(Duration::from_secs(2)).await?)
}
