//! What the story is played on: it publishes to the demo's gateway, and prints that gateway's feed.

use std::{fmt::Display, time::Duration};

use faultgate_client::Gateway;
use faultgate_proto::v1::{
    Condition, GetGatewayRequest, Lane, ListConditionsRequest, NoticeKind, ProbeRequest, PublishRequest, Record,
    RecordBatch, SubscribeRequest, SubscribeResponse, record::Kind, subscribe_response::Event,
};
use futures_util::{StreamExt, stream::BoxStream};
use prost::Message;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::{
    error::DemoError,
    servers::{Addresses, START_TIMEOUT},
};
use crate::cli::{
    connection::Connection,
    feed_printer::FeedPrinter,
    incidents,
    output::{self, OutputError},
    render::{self, BOLD, paint},
    status::Standing,
};

const STEP_TIMEOUT: Duration = Duration::from_secs(30);
const READY_POLL: Duration = Duration::from_millis(25);

pub(super) struct Stage {
    connection: Connection,
    client: Gateway,
    /// Absent on the memory bus.
    nats: Option<async_nats::Client>,
    feed: BoxStream<'static, Result<SubscribeResponse, tonic::Status>>,
    printer: FeedPrinter,
    /// Failures that were published and that the feed has yet to account for.
    unseen: u64,
    /// The notices of the story so far, since one that is awaited may have come with an earlier one.
    shown: Vec<(NoticeKind, Condition)>,
    /// When the feed must have shown the effect of what was last published.
    step_ends_at: Instant,
}

impl Stage {
    /// Waits until the gateway is ready.
    pub(super) async fn open(connection: &Connection, addresses: &Addresses) -> Result<Self, DemoError> {
        let connection = connection.redirect(format!("http://{}", addresses.api));
        let client = connection.client()?;
        let ready = timeout(START_TIMEOUT, until_ready(&client)).await;
        ready.map_err(|_| DemoError::NotReady)?;
        let nats = match &addresses.nats {
            Some(url) => Some(connect_nats(url).await?),
            None => None,
        };
        Ok(Self {
            feed: client.subscribe_raw(SubscribeRequest::default()).boxed(),
            printer: FeedPrinter::new(connection.json),
            connection,
            client,
            nats,
            unseen: 0,
            shown: Vec::new(),
            step_ends_at: Instant::now() + STEP_TIMEOUT,
        })
    }

    /// Sends one batch as it is. A `Reporter` would choose the batches itself, and drop some of a storm.
    pub(super) async fn publish(&mut self, service: &str, records: Vec<Record>) -> Result<(), DemoError> {
        self.step_ends_at = Instant::now() + STEP_TIMEOUT;
        let is_failure = |record: &&Record| matches!(record.kind, Some(Kind::Failure(_)));
        self.unseen += records.iter().filter(is_failure).count() as u64;
        if let Some(nats) = &self.nats {
            let subject = format!("faultgate.default.records.{service}");
            let payload = RecordBatch { records }.encode_to_vec();
            return Ok(nats.publish(subject, payload.into()).await?);
        }
        let request = PublishRequest {
            records,
            service: service.into(),
            ..PublishRequest::default()
        };
        let published = self.client.publish(request).await;
        published.map_err(|status| self.connection.error(&status))?;
        Ok(())
    }

    /// Prints the feed until it has accounted for every failure that was published.
    pub(super) async fn print_all_failures(&mut self) -> Result<(), DemoError> {
        while self.unseen > 0 {
            self.print_next_in_time().await?;
        }
        Ok(())
    }

    /// Prints the feed until it has shown a notice that is `awaited`, and returns the condition of that notice.
    pub(super) async fn print_until(
        &mut self,
        awaited: impl Fn(NoticeKind, &Condition) -> bool,
    ) -> Result<Condition, DemoError> {
        loop {
            if let Some((_, condition)) = self.shown.iter().find(|(kind, condition)| awaited(*kind, condition)) {
                return Ok(condition.clone());
            }
            self.print_next_in_time().await?;
        }
    }

    /// Asks, as a guard would, to make the one call that may pass a hold. Nobody else asks, so it is granted.
    pub(super) async fn ask_to_probe(&mut self, condition_id: &str) -> Result<(), DemoError> {
        let request = ProbeRequest {
            id: condition_id.into(),
            ..ProbeRequest::default()
        };
        let answer = self.client.probe(request).await;
        answer.map_err(|status| self.connection.error(&status))?;
        Ok(())
    }

    async fn print_next_in_time(&mut self) -> Result<(), DemoError> {
        let printed = timeout_at(self.step_ends_at, self.print_next()).await;
        if let Some(Event::Update(update)) = printed.map_err(|_| DemoError::StepNotShown)??.event {
            for notice in update.notices {
                self.shown.push((notice.kind(), notice.condition.unwrap_or_default()));
            }
        }
        Ok(())
    }

    pub(super) async fn print_next(&mut self) -> Result<SubscribeResponse, DemoError> {
        let response = self.feed.next().await.ok_or(DemoError::FeedClosed)?;
        let response = response.map_err(|status| self.connection.error(&status))?;
        self.printer.print(&response)?;
        self.unseen = self.unseen.saturating_sub(render::failures(&response));
        Ok(response)
    }

    pub(super) async fn print_standing(&mut self, services: Vec<String>) -> Result<(), DemoError> {
        let filter = ListConditionsRequest {
            services,
            ..ListConditionsRequest::default()
        };
        let standing = Standing::list(&self.client, filter).await;
        let standing = standing.map_err(|status| self.connection.error(&status))?;
        if !self.connection.json {
            standing.print()?;
        }
        Ok(())
    }

    pub(super) async fn print_totals(&mut self) -> Result<(), DemoError> {
        let lane = only_lane(&self.client).await;
        let lane = lane.map_err(|status| self.connection.error(&status))?;
        for line in lane.totals.iter().flat_map(render::totals) {
            self.say(format_args!("  {line}"))?;
        }
        Ok(())
    }

    pub(super) async fn print_incidents(&mut self) -> Result<(), DemoError> {
        let table = incidents::table(&self.client).await;
        let table = table.map_err(|status| self.connection.error(&status))?;
        Ok(self.say(table)?)
    }

    pub(super) async fn print_timeline(&mut self, incident_id: &str) -> Result<(), DemoError> {
        let timeline = incidents::timeline_of(&self.client, incident_id).await;
        let timeline = timeline.map_err(|status| self.connection.error(&status))?;
        Ok(self.say(timeline)?)
    }

    pub(super) fn chapter(&self, title: &str, text: &str) -> Result<(), OutputError> {
        self.say(format_args!("\n{} {text}", paint(BOLD, title)))
    }

    /// With `--json`, standard output is for the feed alone.
    pub(super) fn say(&self, line: impl Display) -> Result<(), OutputError> {
        if self.connection.json {
            output::remark(line);
            return Ok(());
        }
        output::print(line)
    }
}

async fn until_ready(client: &Gateway) {
    loop {
        match only_lane(client).await {
            Ok(lane) if lane.ready && !lane.owner.is_empty() => return,
            _ => sleep(READY_POLL).await,
        }
    }
}

async fn only_lane(client: &Gateway) -> Result<Lane, tonic::Status> {
    let mut gateway = client.get_gateway(GetGatewayRequest::default()).await?;
    Ok(gateway.lanes.pop().unwrap_or_default())
}

async fn connect_nats(url: &str) -> Result<async_nats::Client, DemoError> {
    let connected = async_nats::connect(url).await;
    connected.map_err(|source| DemoError::NatsConnect {
        url: url.into(),
        source,
    })
}
