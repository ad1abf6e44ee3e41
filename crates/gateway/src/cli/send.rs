//! `faultgate send`: one failure or outcome from flags, or any records from standard input.

use std::io::{self, IsTerminal, Read};

use faultgate_core::ingest::{self, PAYLOAD_BYTES_MAX, TooLarge};
use faultgate_proto::{
    Named,
    v1::{Category, Failure, Outcome, OutcomeKind, PublishRequest, PublishResponse, Record, Severity, record::Kind},
};

use super::{
    connection::{Connection, GatewayError},
    output::{self, OutputError},
    render::counted,
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  faultgate send --service shop --code UPSTREAM_TIMEOUT 'payments did not answer'
  faultgate send --service shop --outcome recovered
  faultgate send --service shop < records.jsonl")]
pub(super) struct Args {
    /// What went wrong, or with --outcome what fixed it. With no message, code or outcome, records
    /// are read from standard input as JSON, protobuf or text
    message: Option<String>,
    /// Who reports; wins over the service in each record
    #[arg(long)]
    service: Option<String>,
    /// Who is affected, as a path such as acme/chat7
    #[arg(long, value_name = "PATH")]
    scope: Option<String>,
    /// The failure's code, such as UPSTREAM_TIMEOUT
    #[arg(long)]
    code: Option<String>,
    /// network, usage, generation, auth, model, context, system or application
    #[arg(long, value_parser = Category::parse, conflicts_with = "outcome")]
    category: Option<Category>,
    /// low, medium, high or critical
    #[arg(long, value_parser = Severity::parse, conflicts_with = "outcome")]
    severity: Option<Severity>,
    /// Whether the same request could succeed later
    #[arg(long, value_name = "BOOL", conflicts_with = "outcome")]
    retryable: Option<bool>,
    /// The operation that failed or ended
    #[arg(long, value_name = "ID")]
    correlation_id: Option<String>,
    /// Send an outcome: recovered, gave_up, interrupted, reconnected or closed
    #[arg(long, value_name = "KIND", value_parser = OutcomeKind::parse)]
    outcome: Option<OutcomeKind>,
    /// Makes a repeat of this command within 30 s count once
    #[arg(long, value_name = "DEDUP_ID")]
    id: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum SendError {
    #[error("nothing to send: give a message, --code or --outcome, or pipe records in")]
    NothingGiven,
    #[error("cannot read standard input: {0}")]
    Read(#[source] io::Error),
    #[error("nothing was sent: {0}")]
    TooLarge(#[from] TooLarge),
    #[error("the gateway refused {} that the token is not for; the first is {first}", counted(*records, "record"))]
    Refused { records: u64, first: String },
    #[error(transparent)]
    Gateway(#[from] GatewayError),
    #[error(transparent)]
    Output(#[from] OutputError),
}

pub(super) async fn run(args: Args) -> Result<(), SendError> {
    let connection = &args.connection;
    let client = connection.client()?;
    let mut records = args.records()?;
    for record in &mut records {
        args.fill(record);
    }
    let request = PublishRequest {
        records,
        lane: connection.lane(),
        service: args.service.unwrap_or_default(),
        id: args.id.unwrap_or_default(),
    };
    let answer = client.publish(request.clone()).await;
    let answer = answer.map_err(|status| connection.error(&status))?;

    let printed = if connection.json {
        output::print_json(&answer)
    } else {
        output::print(summary(&answer))
    };
    output::ignore_closed_pipe(printed)?;
    if answer.refused > 0 {
        return Err(SendError::Refused {
            records: answer.refused.into(),
            first: describe_record(&request, answer.first_refused),
        });
    }
    Ok(())
}

/// Names the record at `place` in the request, counted from 1, by what a token can be bound to.
fn describe_record(request: &PublishRequest, place: u32) -> String {
    let index = (place as usize).saturating_sub(1);
    let (own_service, scope) = request
        .records
        .get(index)
        .map(ingest::service_and_scope)
        .unwrap_or_default();
    let service = if request.service.is_empty() {
        own_service
    } else {
        &request.service
    };
    let describe = |field: &str, value: &str| match value {
        "" => format!("no {field}"),
        _ => format!("the {field} {value:?}"),
    };
    format!(
        "record {place}, with {} and {}",
        describe("service", service),
        describe("scope", scope)
    )
}

fn summary(answer: &PublishResponse) -> String {
    if answer.duplicate {
        return "already stored under this --id; nothing was added".into();
    }
    let stored = counted(answer.accepted.into(), "record");
    match answer.flawed {
        0 => format!("stored {stored}"),
        flawed => format!(
            "stored {stored}, {flawed} flawed: a wrong field is left out, and an unreadable record becomes UNKNOWN_INBOUND"
        ),
    }
}

impl Args {
    fn records(&self) -> Result<Vec<Record>, SendError> {
        let words = self.message.clone().unwrap_or_default();
        let kind = match self.outcome {
            Some(kind) => Kind::Outcome(Outcome {
                kind: kind.into(),
                note: words,
                ..Outcome::default()
            }),
            None if self.message.is_none() && self.code.is_none() => {
                return read_standard_input(self.service.is_some());
            }
            None => Kind::Failure(Failure {
                message: words,
                ..Failure::default()
            }),
        };
        Ok(vec![Record {
            kind: Some(kind),
            ..Record::default()
        }])
    }

    /// Gives a record what the flags say and it does not.
    fn fill(&self, record: &mut Record) {
        let fill = |field: &mut String, flag: &Option<String>| {
            if field.is_empty() {
                *field = flag.clone().unwrap_or_default();
            }
        };
        match &mut record.kind {
            Some(Kind::Failure(failure)) => {
                fill(&mut failure.scope, &self.scope);
                fill(&mut failure.code, &self.code);
                fill(&mut failure.correlation_id, &self.correlation_id);
                if failure.category() == Category::Unspecified {
                    failure.set_category(self.category.unwrap_or_default());
                }
                if failure.severity() == Severity::Unspecified {
                    failure.set_severity(self.severity.unwrap_or_default());
                }
                failure.retryable = failure.retryable.or(self.retryable);
            }
            Some(Kind::Outcome(outcome)) => {
                fill(&mut outcome.scope, &self.scope);
                fill(&mut outcome.code, &self.code);
                if outcome.correlation_ids.is_empty() {
                    outcome.correlation_ids.extend(self.correlation_id.clone());
                }
            }
            Some(Kind::Quota(quota)) => fill(&mut quota.scope, &self.scope),
            Some(Kind::Heartbeat(heartbeat)) => fill(&mut heartbeat.scope, &self.scope),
            Some(Kind::Calls(calls)) => fill(&mut calls.scope, &self.scope),
            None => {}
        }
    }
}

fn read_standard_input(service_is_named: bool) -> Result<Vec<Record>, SendError> {
    if io::stdin().is_terminal() {
        return Err(SendError::NothingGiven);
    }
    let mut payload = Vec::new();
    let mut input = io::stdin().take(PAYLOAD_BYTES_MAX as u64 + 1);
    input.read_to_end(&mut payload).map_err(SendError::Read)?;
    let service_from = if service_is_named {
        ingest::ServiceFrom::Sender
    } else {
        ingest::ServiceFrom::Record
    };
    Ok(ingest::records_with(&payload, None, service_from)?)
}
