//! `faultgate incidents`: the list of incidents, or one of them as the timeline of a post-mortem.

mod chart;
mod hit;
mod list;
#[cfg(test)]
mod tests;
mod timeline;
mod words;

use std::{
    io::{self, IsTerminal},
    time::SystemTime,
};

use faultgate_client::Gateway;
use faultgate_core::model::units::Span;
use faultgate_proto::{
    Duration,
    v1::{GetIncidentRequest, Incident, ListIncidentsRequest, ListIncidentsResponse},
};

use super::{
    connection::{Connection, GatewayError},
    document::{self, Block},
    output::{self, OutputError},
    render,
};

const PAGE_SIZE: u32 = 1000;
/// How many services, scopes or instances a timeline names on a screen. A pipe or a file gets them all.
const ROWS_ON_A_SCREEN: usize = 10;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  faultgate incidents --since 7d --environment production
  faultgate incidents 5f0c9a17e2b4d863 --markdown > post-mortem.md")]
pub(super) struct Args {
    /// Show this incident's timeline. The id of one of its conditions does too
    #[arg(conflicts_with_all = ["service", "scope", "dependency", "environment", "text"])]
    id: Option<String>,
    /// Leave out incidents that ended longer ago than this, such as 90m or 7d
    #[arg(long, value_name = "TIME", default_value = "24h")]
    since: Span,
    /// Only this service's part in them; repeatable
    #[arg(long)]
    service: Vec<String>,
    /// Only the part at, above or below this scope
    #[arg(long, value_name = "PATH")]
    scope: Option<String>,
    /// Only incidents on this dependency; repeatable
    #[arg(long, value_name = "NAME")]
    dependency: Vec<String>,
    /// Only incidents in this environment; repeatable
    #[arg(long, value_name = "NAME")]
    environment: Vec<String>,
    /// Only incidents with all these words, such as a part of an error or a correlation id
    #[arg(long, value_name = "WORDS")]
    text: Option<String>,
    /// Print GitHub Markdown
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum IncidentsError {
    #[error(transparent)]
    Gateway(#[from] GatewayError),
    #[error(transparent)]
    Output(#[from] OutputError),
}

pub(super) async fn run(args: Args) -> Result<(), IncidentsError> {
    let shown = match &args.id {
        Some(id) => show_one(&args, id).await,
        None => show_all(&args).await,
    };
    match shown {
        Err(IncidentsError::Output(OutputError::PipeClosed)) => Ok(()),
        result => result,
    }
}

async fn show_one(args: &Args, id: &str) -> Result<(), IncidentsError> {
    let connection = &args.connection;
    let client = connection.client()?;
    let lanes = connection.lanes(&client).await;
    let request = GetIncidentRequest {
        lane: lanes.name,
        id: id.trim().into(),
    };
    let answer = client.get_incident(request).await;
    let mut answer = answer.map_err(|status| connection.error(&status))?;
    if connection.json {
        return Ok(output::print_json(&answer)?);
    }
    if !lanes.are_several {
        hide_lanes(&mut answer.incident);
    }
    let is_for_a_screen = io::stdout().is_terminal() && !args.markdown;
    let rows_max = if is_for_a_screen { ROWS_ON_A_SCREEN } else { usize::MAX };
    Ok(print(
        args,
        &timeline::blocks(&answer, rows_max, SystemTime::now().into()),
    )?)
}

async fn show_all(args: &Args) -> Result<(), IncidentsError> {
    let connection = &args.connection;
    let client = connection.client()?;
    let lanes = connection.lanes(&client).await;
    let request = ListIncidentsRequest {
        lane: lanes.name,
        since: Some(Duration::from_millis(args.since.0)),
        services: args.service.clone(),
        scope: args.scope.clone(),
        dependencies: args.dependency.clone(),
        environments: args.environment.clone(),
        text: args.text.clone().unwrap_or_default(),
        ..ListIncidentsRequest::default()
    };
    let all = read_every_page(&client, request.clone()).await;
    let mut all = all.map_err(|status| connection.error(&status))?;
    output::hint(&all.hint);
    if !all.stale_lanes.is_empty() {
        let stale = render::plain(&all.stale_lanes.join(", "));
        output::remark(format_args!(
            "incidents may be missing, since these lanes are not ready: {stale}"
        ));
    }
    if connection.json {
        return Ok(output::print_json(&all)?);
    }
    if !lanes.are_several {
        hide_lanes(&mut all.incidents);
    }
    Ok(print(
        args,
        &list::blocks(&all.incidents, &request, SystemTime::now().into()),
    )?)
}

/// The table of the last day's incidents, for a terminal.
pub(super) async fn table(client: &Gateway) -> Result<String, tonic::Status> {
    let mut all = read_every_page(client, ListIncidentsRequest::default()).await?;
    hide_lanes(&mut all.incidents);
    let table = list::table(&all.incidents, SystemTime::now().into());
    Ok(document::for_terminal(&[table]))
}

/// The timeline of one incident, for a terminal.
pub(super) async fn timeline_of(client: &Gateway, id: &str) -> Result<String, tonic::Status> {
    let request = GetIncidentRequest {
        id: id.into(),
        ..GetIncidentRequest::default()
    };
    let mut answer = client.get_incident(request).await?;
    hide_lanes(&mut answer.incident);
    let blocks = timeline::blocks(&answer, ROWS_ON_A_SCREEN, SystemTime::now().into());
    Ok(document::for_terminal(&blocks))
}

/// The name of the only lane would tell the reader nothing.
fn hide_lanes<'a>(incidents: impl IntoIterator<Item = &'a mut Incident>) {
    for incident in incidents {
        incident.lane.clear();
    }
}

async fn read_every_page(
    client: &Gateway,
    mut request: ListIncidentsRequest,
) -> Result<ListIncidentsResponse, tonic::Status> {
    let mut all = ListIncidentsResponse::default();
    request.page_size = PAGE_SIZE;
    loop {
        let page = client.list_incidents(request.clone()).await?;
        all.incidents.extend(page.incidents);
        all.hint += &page.hint;
        all.stale_lanes.extend(page.stale_lanes);
        all.stale_lanes.sort_unstable();
        all.stale_lanes.dedup();
        if page.next_page_token.is_empty() {
            return Ok(all);
        }
        request.page_token = page.next_page_token;
    }
}

fn print(args: &Args, blocks: &[Block]) -> Result<(), OutputError> {
    if args.markdown {
        output::print(document::as_markdown(blocks))
    } else {
        output::print(document::for_terminal(blocks))
    }
}
