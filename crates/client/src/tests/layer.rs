//! The `tracing` layer.

use tracing_subscriber::layer::SubscriberExt;

use super::*;
use crate::v1::Category;

#[tokio::test(start_paused = true)]
async fn error_events_become_failures_and_nothing_else_does() {
    let (reporter, stream) = start();
    let error = std::io::Error::other("refused");
    tracing::subscriber::with_default(tracing_subscriber::registry().with(reporter.layer()), || {
        tracing::warn!(code = "WARNING", "slow");
        tracing::error!(target: "async_nats::connector", code = "CARRIER", "lost");
        let error = &error as &dyn std::error::Error;
        tracing::error!(
            error,
            code = "DB",
            scope = "acme",
            category = "system",
            retryable = true,
            severity = "odd",
            "no {}",
            "rows"
        );
    });
    assert_eq!(stream.story(&reporter).await, ["DB"]);
    let failure = &stream.failures()[0];
    assert_eq!((&*failure.message, &*failure.scope), ("no rows: refused", "acme"));
    assert_eq!((failure.category(), failure.retryable), (Category::System, Some(true)));
    assert_eq!(failure.attributes.keys().collect::<Vec<_>>(), ["severity", "target"]);
}
