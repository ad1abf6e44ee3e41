//! `faultgate tail`: follows the feed, and resumes it when the gateway comes back.

use std::{error::Error, time::Duration};

use faultgate_proto::{
    Named,
    v1::{Category, Loudness, SubscribeRequest, Tier},
};
use tonic::{Code, Status};

use super::{
    connect::{self, Client, Connection},
    render::{self, Feed, Stop},
};

const RECONNECT_PAUSE_MILLIS: std::ops::Range<u64> = 250..750;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only this service; repeatable
    #[arg(long)]
    service: Vec<String>,
    /// Only this scope, those below it, and what stands above it
    #[arg(long, value_name = "PATH")]
    scope: Option<String>,
    /// Only this tier: a, b or c; repeatable
    #[arg(long, value_parser = Tier::parse, value_delimiter = ',')]
    tier: Vec<Tier>,
    /// Only this category; repeatable
    #[arg(long, value_parser = Category::parse, value_delimiter = ',')]
    category: Vec<Category>,
    /// Only this code; repeatable
    #[arg(long)]
    code: Vec<String>,
    /// Include silent notices, so that every failure is accounted for
    #[arg(long)]
    all: bool,
    /// Resume after the event that carried this cursor in --json output
    #[arg(long)]
    cursor: Option<String>,
    /// Exit once notices and suppressed entries have counted N failures; 0 exits after the snapshot
    #[arg(long, value_name = "N")]
    exit_after: Option<u64>,
    #[command(flatten)]
    connection: Connection,
}

pub(crate) async fn run(args: Args) -> Result<(), String> {
    let request = SubscribeRequest {
        lane: args.connection.lane(),
        services: args.service,
        scope: args.scope,
        tiers: args.tier.into_iter().map(Into::into).collect(),
        categories: args.category.into_iter().map(Into::into).collect(),
        codes: args.code,
        min_loudness: if args.all {
            Loudness::Silent
        } else {
            Loudness::Unspecified
        }
        .into(),
        cursor: args.cursor.unwrap_or_default(),
    };
    render::finish(follow(&args.connection, request, args.exit_after).await)
}

/// Prints the feed until `remaining` failures have been counted, or else for good.
pub(super) async fn follow(
    connection: &Connection,
    request: SubscribeRequest,
    remaining: Option<u64>,
) -> Result<(), Stop> {
    let (client, feed) = (connection.client()?, Feed::new(connection.json));
    let mut tail = Tail {
        client,
        request,
        feed,
        remaining,
        reached: false,
        waiting: false,
    };
    while let Some(status) = tail.subscribe().await? {
        // A gateway that is not ready is worth waiting for. An address that never answered is likely a mistake.
        tail.reached |= status.code() == Code::Unavailable && status.source().is_none();
        if !tail.reached || !connect::is_transient(&status) {
            return Err(connection.explain(&status).into());
        }
        if !std::mem::replace(&mut tail.waiting, true) {
            render::remark(format_args!(
                "waiting for the gateway at {}: {}",
                connection.gateway,
                connect::cause(&status)
            ));
        }
        tokio::time::sleep(Duration::from_millis(fastrand::u64(RECONNECT_PAUSE_MILLIS))).await;
    }
    Ok(())
}

struct Tail {
    client: Client,
    /// Always has the latest cursor.
    request: SubscribeRequest,
    feed: Feed,
    remaining: Option<u64>,
    reached: bool,
    waiting: bool,
}

impl Tail {
    /// Prints one subscription. Returns what ended it, or nothing once enough has been counted.
    async fn subscribe(&mut self) -> Result<Option<Status>, Stop> {
        let mut stream = match self.client.subscribe(self.request.clone()).await {
            Ok(response) => response.into_inner(),
            Err(status) => return Ok(Some(status)),
        };
        self.reached = true;
        loop {
            let response = match stream.message().await {
                Ok(Some(response)) => response,
                Ok(None) => return Ok(Some(Status::unavailable("it closed the feed"))),
                Err(status) => return Ok(Some(status)),
            };
            if std::mem::take(&mut self.waiting) {
                render::remark("connected");
            }
            self.feed.print(&response)?;
            self.remaining = self
                .remaining
                .map(|remaining| remaining.saturating_sub(render::failures(&response)));
            if !response.cursor.is_empty() {
                self.request.cursor = response.cursor;
            }
            // A snapshot has no cursor until its last chunk.
            if self.remaining == Some(0) && !self.request.cursor.is_empty() {
                return Ok(None);
            }
        }
    }
}
