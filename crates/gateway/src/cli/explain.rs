//! `faultgate explain`: the report on a condition, an error's text or a log. It reports nothing.

use std::{
    io::{self, IsTerminal},
    path::PathBuf,
    time::Duration,
};

use faultgate_core::{
    explain::report::{self, Output},
    ingest,
    model::text,
    triage::Policy,
};
use faultgate_proto::v1::{
    ExplainRequest, ExplainResponse, Failure, Record, Report, Work, explain_request::Subject, record::Kind,
};

use super::{connect::Connection, render, report::Format};
use crate::config::Sources;

/// How long the gateway may keep a report waiting.
pub(super) const PATIENCE: Duration = Duration::from_secs(5);
const CONDITION_ID_DIGITS: usize = 16;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  faultgate explain --service shop 'connect ECONNREFUSED 10.0.0.7:5432'
  faultgate explain --service ci --stage build --markdown < build.log
  faultgate explain 5f0c9a17e2b4d863")]
pub(super) struct Args {
    /// A condition's id, an error's text, or a failure as JSON. If left out, a log on standard input
    #[arg(value_name = "ID_OR_TEXT")]
    subject: Vec<String>,
    #[command(flatten)]
    context: Context,
}

/// The flags of the commands that make a report.
#[derive(clap::Args)]
pub(super) struct Context {
    /// Whose failure it is. Each service has its own history
    #[arg(long)]
    pub(super) service: Option<String>,
    /// The run or tenant, as a path such as main/run-42
    #[arg(long, value_name = "PATH")]
    pub(super) scope: Option<String>,
    /// The step of the work, such as build, test or deploy
    #[arg(long)]
    pub(super) stage: Option<String>,
    /// Which pass of a loop this is
    #[arg(long, value_name = "N")]
    iteration: Option<u32>,
    /// What the work sets out to do
    #[arg(long, value_name = "TEXT")]
    goal: Option<String>,
    /// The ticket that the work belongs to
    #[arg(long)]
    issue: Option<String>,
    /// A gateway's config file, for its codes, matches, suggestions and redaction
    #[arg(long, short, env = "FAULTGATE_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// Print the report as GitHub Markdown
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    #[command(flatten)]
    pub(super) connection: Connection,
}

pub(super) async fn run(Args { subject, context }: Args) -> Result<(), String> {
    let report = match &subject[..] {
        [id] if id.len() == CONDITION_ID_DIGITS && id.bytes().all(|digit| digit.is_ascii_hexdigit()) => {
            let answer = context.ask(Subject::Id(id.clone()), false, PATIENCE).await;
            answer
                .map_err(|cause| format!("cannot look up the condition: {cause}"))?
                .report
                .unwrap_or_default()
        }
        words => {
            let policy = context.policy()?;
            let text = if words.is_empty() {
                read_standard_input()?
            } else {
                words.join(" ")
            };
            let found = || report::failure_in(&policy.triage, &context.service(), &text, None);
            if text.trim().is_empty() {
                return Err("there is nothing to explain; if the errors go to standard error, add 2>&1".into());
            }
            let failure = context.place(as_json(&text).unwrap_or_else(|| Failure {
                service: String::new(),
                ..found()
            }));
            context.explain(&policy, &failure, false, PATIENCE).await.0
        }
    };
    render::finish(render::print(context.format().lay_out(&report)?))
}

fn read_standard_input() -> Result<String, String> {
    if io::stdin().is_terminal() {
        return Err("give a condition's id or an error's text, or pipe a log in".into());
    }
    let mut log = Output::default();
    io::copy(&mut io::stdin(), &mut log).map_err(|error| format!("cannot read standard input: {error}"))?;
    Ok(log.text())
}

fn as_json(text: &str) -> Option<Failure> {
    match &ingest::records(text.as_bytes(), Some("application/json")).ok()?[..] {
        [
            Record {
                kind: Some(Kind::Failure(failure)),
                flaw: 0,
            },
        ] if text.trim_start().starts_with('{') => Some(failure.clone()),
        _ => None,
    }
}

impl Context {
    pub(super) fn policy(&self) -> Result<Policy, String> {
        Sources::of_file(self.config.clone())
            .load()?
            .policy()
            .map_err(|error| error.to_string())
    }

    /// The service whose own codes and matches apply.
    pub(super) fn service(&self) -> String {
        text::service(self.service.as_deref().unwrap_or_default()).into()
    }

    pub(super) fn format(&self) -> Format {
        match (self.connection.json, self.markdown) {
            (true, _) => Format::Json,
            (_, true) => Format::Markdown,
            _ => Format::Terminal,
        }
    }

    /// Gives a failure what the flags say of it.
    pub(super) fn place(&self, failure: Failure) -> Failure {
        let work = failure.work.clone().unwrap_or_default();
        let work = Work {
            stage: self.stage.clone().unwrap_or(work.stage),
            iteration: self.iteration.unwrap_or(work.iteration),
            goal: self.goal.clone().unwrap_or(work.goal),
            issue: self.issue.clone().unwrap_or(work.issue),
        };
        Failure {
            service: self.service.clone().unwrap_or(failure.service),
            scope: self.scope.clone().unwrap_or(failure.scope),
            work: Some(work).filter(|work| *work != Work::default()),
            ..failure
        }
    }

    /// The gateway's report, or else the one that the rules alone give. Also whether its suggestions were recorded.
    pub(super) async fn explain(
        &self,
        policy: &Policy,
        failure: &Failure,
        reported: bool,
        patience: Duration,
    ) -> (Report, bool) {
        match self.ask(Subject::Failure(failure.clone()), reported, patience).await {
            Ok(ExplainResponse { report, recorded }) => (report.unwrap_or_default(), recorded),
            Err(reason) => (report::without_history(report::draft(policy, failure), &reason), false),
        }
    }

    async fn ask(&self, subject: Subject, reported: bool, patience: Duration) -> Result<ExplainResponse, String> {
        let request = ExplainRequest {
            lane: self.connection.lane(),
            subject: Some(subject),
            reported,
        };
        self.connection
            .call_within(patience, async |mut client| client.explain(request).await)
            .await
    }
}
