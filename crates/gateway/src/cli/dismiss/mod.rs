//! `faultgate dismiss`: shows the conditions that an id or a filter names, asks, and ends exactly those.

mod choice;

use std::{
    collections::BTreeSet,
    io::{self, IsTerminal, Write},
    time::SystemTime,
};

use faultgate_client::Gateway;
use faultgate_proto::v1::{Condition, DismissConditionRequest, Loudness};
use futures_util::{StreamExt, stream};
use tonic::{Code, Status};

use self::choice::Choice;
use super::{
    connection::{Connection, GatewayError},
    output::{self, OutputError},
    render::{self, DIM, counted, number, paint, plain},
};

/// Each call waits for the frame that shows its effect, so many go at once and share that frame.
const CALLS_AT_ONCE: usize = 100;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  faultgate dismiss 5f0c9a17e2b4d863
  faultgate dismiss --service shop --code QUOTA_EXHAUSTED
  faultgate dismiss --dependency orders-db:5432 --environment staging --yes")]
pub(super) struct Args {
    #[command(flatten)]
    choice: Choice,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum DismissError {
    #[error("nothing was dismissed, since there is no terminal to ask at; add --yes to end what is listed")]
    NoTerminal,
    #[error("nothing was dismissed")]
    Declined,
    #[error("nothing was dismissed, since the answer cannot be read: {0}")]
    Ask(#[source] io::Error),
    #[error("{} may still stand: {cause}", counted(*count as u64, "condition"))]
    Unfinished { count: usize, cause: GatewayError },
    #[error(transparent)]
    Choice(#[from] choice::ChoiceError),
    #[error(transparent)]
    Gateway(#[from] GatewayError),
    #[error(transparent)]
    Output(#[from] OutputError),
}

/// What became of each condition, by id. `--json` prints it.
#[derive(Default, serde::Serialize)]
#[serde(rename_all = "camelCase")]
struct Results {
    dismissed: Vec<String>,
    already_ended: Vec<String>,
    failed: Vec<String>,
    /// Why one of those failed.
    #[serde(skip)]
    cause: Option<Status>,
}

pub(super) async fn run(
    Args {
        choice,
        yes,
        connection,
    }: Args,
) -> Result<(), DismissError> {
    let client = connection.client()?;
    let conditions = choice.conditions(&connection, &client).await?;
    if !conditions.is_empty() {
        // Whoever is asked must see the list, wherever standard output goes.
        show(&conditions, connection.json || (!yes && io::stdin().is_terminal()))?;
        if !yes {
            ask()?;
        }
    }

    let results = dismiss_all(&client, &connection.lane(), conditions).await;
    let printed = if connection.json {
        output::print_json(&results)
    } else {
        output::print(summary(&results))
    };
    output::ignore_closed_pipe(printed)?;
    match &results.cause {
        None => Ok(()),
        Some(status) => Err(DismissError::Unfinished {
            count: results.failed.len(),
            cause: connection.error(status),
        }),
    }
}

fn show(conditions: &[Condition], on_standard_error: bool) -> Result<(), OutputError> {
    let now = SystemTime::now().into();
    let mut text = String::new();
    for condition in conditions {
        let id = paint(DIM, format!("id {}", plain(&condition.id)));
        text += &format!("{}  {id}\n", render::standing(condition, now));
    }
    let services: BTreeSet<&str> = conditions.iter().map(|condition| condition.service.as_str()).collect();
    let paging = conditions
        .iter()
        .filter(|condition| condition.loudness() == Loudness::Notify);
    text += &format!(
        "\nThis ends {} of {} for everyone, with {} paging.",
        counted(conditions.len() as u64, "condition"),
        counted(services.len() as u64, "service"),
        number(paging.count() as u64),
    );
    if on_standard_error {
        return Ok(writeln!(anstream::stderr(), "{text}")?);
    }
    output::ignore_closed_pipe(output::print(text))
}

fn ask() -> Result<(), DismissError> {
    if !io::stdin().is_terminal() {
        return Err(DismissError::NoTerminal);
    }
    write!(io::stderr(), "Dismiss? [y/N] ").map_err(DismissError::Ask)?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer).map_err(DismissError::Ask)?;
    match answer.trim().to_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ => Err(DismissError::Declined),
    }
}

/// It goes on past a condition that the token may not dismiss, and stops at any other error.
async fn dismiss_all(client: &Gateway, lane: &str, conditions: Vec<Condition>) -> Results {
    let dismiss = |condition: &Condition| {
        // Release f737fdc does not say which lane a condition is in.
        let lane = if condition.lane.is_empty() {
            lane
        } else {
            &condition.lane
        };
        client.dismiss_condition(DismissConditionRequest {
            lane: lane.into(),
            id: condition.id.clone(),
            correlation_ids: Vec::new(),
        })
    };
    let mut answers = stream::iter(&conditions).map(dismiss).buffered(CALLS_AT_ONCE);
    let mut results = Results::default();
    let mut unanswered = conditions.iter().map(|condition| condition.id.clone());
    while let Some((answer, id)) = answers.next().await.zip(unanswered.next()) {
        match answer {
            Ok(()) => results.dismissed.push(id),
            Err(status) if status.code() == Code::NotFound => results.already_ended.push(id),
            Err(status) => {
                let is_for_this_one = status.code() == Code::PermissionDenied;
                results.failed.push(id);
                results.cause = Some(status);
                if !is_for_this_one {
                    break;
                }
            }
        }
    }
    results.failed.extend(unanswered);
    results
}

fn summary(results: &Results) -> String {
    let dismissed = counted(results.dismissed.len() as u64, "condition");
    match results.already_ended.len() as u64 {
        0 if results.dismissed.is_empty() && results.failed.is_empty() => {
            "There is nothing to dismiss: no such condition stands.".into()
        }
        0 => format!("Dismissed {dismissed}."),
        ended => format!("Dismissed {dismissed}. Another {} had ended meanwhile.", number(ended)),
    }
}
