//! The story. Each step publishes as a producer would, then prints the feed until the effect shows.

use std::{env, fmt::Display, time::Duration};

use faultgate_proto::v1::{
    GetGatewayRequest, Lane, ListConditionsRequest, NoticeKind,
    OutcomeKind::{Reconnected, Recovered},
    PublishRequest, Record, RecordBatch, SubscribeRequest, SubscribeResponse,
    record::Kind,
    subscribe_response::Event,
};
use prost::Message;
use tokio::time::{sleep, timeout};
use tonic::Streaming;

use super::{
    records::{Fault, NO_MODEL, QUOTA, RATE_LIMITED, REFUSED, TIMEOUT, outcome},
    servers::{Addresses, OPS_ADDRESS_DEFAULT, START_TIMEOUT},
};
use crate::cli::{
    connect::{ADDRESS_DEFAULT, Client, Connection},
    render::{self, BOLD, DIM, Feed, Stop, paint},
    status,
};

const STEP_TIMEOUT: Duration = Duration::from_secs(30);
const READY_POLL: Duration = Duration::from_millis(25);

pub(super) struct Story {
    connection: Connection,
    client: Client,
    nats: Option<async_nats::Client>,
    stream: Streaming<SubscribeResponse>,
    feed: Feed,
    /// Failures that were published and that the feed has yet to account for.
    unseen: u64,
}

impl Story {
    pub(super) async fn open(connection: &Connection, addresses: &Addresses) -> Result<Self, Stop> {
        let connection = connection.redirect(format!("http://{}", addresses.api));
        let mut client = connection.client()?;
        let ready = async {
            while !lane(&mut client)
                .await
                .is_ok_and(|lane| lane.ready && !lane.owner.is_empty())
            {
                sleep(READY_POLL).await;
            }
        };
        timeout(START_TIMEOUT, ready)
            .await
            .map_err(|_| "the demo's gateway did not get ready in time".to_owned())?;
        let nats = match &addresses.nats {
            Some(url) => Some(
                async_nats::connect(url)
                    .await
                    .map_err(|error| format!("cannot reach {url}: {error}"))?,
            ),
            None => None,
        };
        let stream = client.subscribe(SubscribeRequest::default()).await;
        let stream = stream.map_err(|status| connection.explain(&status))?.into_inner();
        let mut story = Self {
            feed: Feed::new(connection.json),
            connection,
            client,
            nats,
            stream,
            unseen: 0,
        };

        story.say(format_args!("A gateway is up at {}.", story.connection.gateway))?;
        story.say(match &addresses.nats {
            Some(url) => format!("Producers publish protobuf to a private nats-server at {url}."),
            None => "No nats-server was found, so it runs on the memory bus and producers use gRPC.".into(),
        })?;
        story.say("Tier A: a person must act. Tier B: wait. Tier C: one request failed.\n")?;
        // The snapshot, which is empty: whatever is published from here on arrives as an update.
        story.print_next().await?;
        Ok(story)
    }

    pub(super) async fn play(&mut self) -> Result<(), Stop> {
        self.chapter(
            "1. A storm.",
            "The payment provider hangs, and checkout fails 10,000 times.",
        )?;
        for _ in 0..100 {
            self.publish("checkout", vec![TIMEOUT.at(""); 100]).await?;
        }
        self.watch(None).await?;

        self.chapter(
            "2. A hard block.",
            "Tenant acme loses its connection, and runs out of quota.",
        )?;
        self.step("assistant", vec![REFUSED.at("acme"), QUOTA.at("acme")], None)
            .await?;
        self.say("The connection comes back. That ends tier B, but a person must still add quota:")?;
        self.step("assistant", vec![outcome(Reconnected, "acme", &[])], Some(REFUSED))
            .await?;
        self.print_standing(vec!["assistant".into()]).await?;

        self.chapter(
            "3. A fallback.",
            "Search loses its ranking model, and carries on without it.",
        )?;
        self.step("search", vec![NO_MODEL.fallback("", "ranking", "keywords")], None)
            .await?;

        self.chapter(
            "4. A recovery.",
            "Four emails are throttled. Three get through, and one runs out of retries.",
        )?;
        let emails = ["email-1", "email-2", "email-3", "email-4"];
        self.step("mailer", emails.map(|id| RATE_LIMITED.attempt("", id, 1)).into(), None)
            .await?;
        let retries = [2, 3].map(|attempt| RATE_LIMITED.attempt("", emails[3], attempt));
        let ending = [outcome(Recovered, "", &emails[..3])].into_iter().chain(retries);
        self.step("mailer", ending.collect(), Some(RATE_LIMITED)).await?;
        self.say("The payment provider is back, and one outcome ends the storm:")?;
        self.step("checkout", vec![outcome(Recovered, "", &[])], Some(TIMEOUT))
            .await
    }

    /// Prints the counts and what to try next. With `stay`, the feed then goes on for good.
    pub(super) async fn close(mut self, addresses: &Addresses, stay: bool) -> Result<(), Stop> {
        self.chapter("The counts,", "as the gateway has them:")?;
        let lane = lane(&mut self.client)
            .await
            .map_err(|status| self.connection.explain(&status))?;
        lane.totals
            .iter()
            .flat_map(render::totals)
            .try_for_each(|line| self.say(format_args!("  {line}")))?;
        self.print_standing(Vec::new()).await?;

        let (api, ops) = if stay {
            self.chapter("Try next,", "in another terminal:")?;
            (addresses.api.to_string(), addresses.ops.to_string())
        } else {
            self.chapter(
                "Try next.",
                "On a terminal, or with --stay, the demo stays up for these; now it stops.",
            )?;
            (ADDRESS_DEFAULT.into(), OPS_ADDRESS_DEFAULT.into())
        };
        let program = env::args_os()
            .next()
            .map_or("faultgate".into(), |name| name.to_string_lossy().into_owned());
        if api != ADDRESS_DEFAULT || env::var_os("FAULTGATE_GATEWAY").is_some() {
            self.say(format_args!("  export FAULTGATE_GATEWAY={api}"))?;
        }
        self.say(format_args!(
            "  {program} status\n  \
             {program} send --service shop --code DISK_FULL 'no space left on /data'\n  \
             {program} send --service assistant --scope acme --outcome recovered\n  \
             {program} demo --traffic --duration 10s\n  \
             curl -N http://{api}/v1/events\n  \
             curl http://{ops}/metrics"
        ))?;
        self.chapter("See it,", "in a browser:")?;
        self.say(format_args!(
            "  http://{api}/      the console\n  \
             http://{api}/chat  a chat page whose buttons cause each kind of failure"
        ))?;
        if !stay {
            return Ok(());
        }
        self.say(paint(DIM, "\nThe feed goes on below. Ctrl-C stops everything."))?;
        loop {
            self.print_next().await?;
        }
    }

    async fn step(&mut self, service: &str, records: Vec<Record>, end_of: Option<Fault>) -> Result<(), Stop> {
        self.publish(service, records).await?;
        self.watch(end_of).await
    }

    async fn publish(&mut self, service: &str, records: Vec<Record>) -> Result<(), String> {
        self.unseen += records
            .iter()
            .filter(|record| matches!(record.kind, Some(Kind::Failure(_))))
            .count() as u64;
        if let Some(nats) = &self.nats {
            let (subject, batch) = (format!("faultgate.default.records.{service}"), RecordBatch { records });
            let published = nats.publish(subject, batch.encode_to_vec().into()).await;
            return published.map_err(|error| format!("cannot publish to NATS: {error}"));
        }
        let request = PublishRequest {
            records,
            service: service.into(),
            ..PublishRequest::default()
        };
        self.client
            .publish(request)
            .await
            .map(drop)
            .map_err(|status| self.connection.explain(&status))
    }

    /// Prints the feed until it has accounted for every failure, and has shown the end of `end_of`.
    async fn watch(&mut self, mut end_of: Option<Fault>) -> Result<(), Stop> {
        let watch = async {
            while self.unseen > 0 || end_of.is_some() {
                if let Some(Event::Update(update)) = self.print_next().await?.event {
                    let ends = update
                        .notices
                        .into_iter()
                        .filter(|notice| notice.kind() == NoticeKind::Ended);
                    for ended in ends.filter_map(|notice| notice.condition) {
                        end_of.take_if(|fault| fault.0 == ended.code);
                    }
                }
            }
            Ok(())
        };
        timeout(STEP_TIMEOUT, watch)
            .await
            .map_err(|_| "the feed did not show this step in time".to_owned())?
    }

    async fn print_next(&mut self) -> Result<SubscribeResponse, Stop> {
        let response = self
            .stream
            .message()
            .await
            .map_err(|status| self.connection.explain(&status))?;
        let response = response.ok_or("the demo's gateway closed the feed".to_owned())?;
        self.feed.print(&response)?;
        self.unseen = self.unseen.saturating_sub(render::failures(&response));
        Ok(response)
    }

    async fn print_standing(&mut self, services: Vec<String>) -> Result<(), Stop> {
        let standing = status::list(
            &mut self.client,
            ListConditionsRequest {
                services,
                ..Default::default()
            },
        )
        .await;
        let standing = standing.map_err(|status| self.connection.explain(&status))?;
        if self.connection.json { Ok(()) } else { standing.print() }
    }

    fn chapter(&self, title: &str, text: &str) -> Result<(), Stop> {
        self.say(format_args!("\n{} {text}", paint(BOLD, title)))
    }

    /// With `--json`, standard output is for the feed alone.
    fn say(&self, line: impl Display) -> Result<(), Stop> {
        if !self.connection.json {
            return render::print(line);
        }
        render::remark(line);
        Ok(())
    }
}

async fn lane(client: &mut Client) -> Result<Lane, tonic::Status> {
    Ok(client
        .get_gateway(GetGatewayRequest::default())
        .await?
        .into_inner()
        .lanes
        .pop()
        .unwrap_or_default())
}
