//! `faultgate exec`: runs a command, and reports its failure or its success.

mod child;
mod relay;

use std::{
    ffi::OsString,
    fs::File,
    io::Write,
    path::{Path, PathBuf},
    time::Duration,
};

use faultgate_core::{
    explain::report::{self, Exit},
    model::{scope, text},
    triage::Policy,
};
use faultgate_proto::v1::{Failure, Outcome, OutcomeKind, PublishRequest, Record, Report, record::Kind};
use tokio::time::Instant;
use tonic::Code;

use self::child::Ended;
use super::{
    explain::{Context, PATIENCE},
    render::{plain, remark},
    report::Format,
};

/// The part of [`PATIENCE`] that a slow report leaves for publishing the failure.
const PUBLISH_RESERVE: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
#[command(after_help = "Examples:
  faultgate exec --service ci --scope run-42 --stage test -- npm test
  faultgate exec --service ci --scope run-43 --stage test --note 'pinned node to 22' -- npm test")]
pub(super) struct Args {
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
    /// What was changed since the command failed. History keeps it as a fix
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
    /// The suggestion that was applied since the command failed
    #[arg(long, value_name = "ID")]
    applied: Option<String>,
    /// What makes two runs the same work [default: a hash of the stage and the command]
    #[arg(long, value_name = "ID")]
    correlation_id: Option<String>,
    /// On failure, also write the report here: JSON if the name ends in .json, else Markdown; repeatable
    #[arg(long, value_name = "FILE")]
    report: Vec<PathBuf>,
    /// On failure, also add the report to the file that GITHUB_STEP_SUMMARY names
    #[arg(long)]
    step_summary: bool,
    #[command(flatten)]
    context: Context,
}

/// Ends the process as the command ended. It returns only if the command was never tried.
pub(super) async fn run(args: Args) -> Result<(), String> {
    let policy = args.context.policy()?;
    let ended = child::run(&args.command).map_err(|error| format!("cannot watch over the command: {error}"))?;
    match ended.status {
        _ if ended.interrupted => {}
        0 => args.report_success().await,
        _ => args.report_failure(&policy, &ended).await,
    }
    ended.imitate()
}

impl Args {
    async fn report_success(&self) {
        let own = self.outcome(OutcomeKind::Recovered);
        let path = text::scope(&own.scope).into_owned();
        // Earlier runs lie beside this one. Their other commands may still be failing, so this names its own.
        let earlier = scope::at_and_above(&path).nth(1).map(|parent| Outcome {
            scope: parent.into(),
            ..own.clone()
        });
        // With no stage, an outcome that named no command would end every condition in the scope.
        let correlation_ids = if own.stage.is_empty() {
            own.correlation_ids.clone()
        } else {
            Vec::new()
        };
        let outcomes = [Outcome { correlation_ids, ..own }].into_iter().chain(earlier);
        let both = self.batch(outcomes.map(Kind::Outcome));
        let only_own = PublishRequest {
            records: both.records[..1].to_vec(),
            ..both.clone()
        };

        let published = self.context.connection.call_within(PATIENCE, async |mut client| {
            match client.publish(both).await {
                // The token may be bound to this very scope.
                Err(status) if status.code() == Code::PermissionDenied => client.publish(only_own).await,
                answer => answer,
            }
        });
        if let Err(cause) = published.await {
            remark(format_args!("faultgate: the success was not reported: {cause}"));
        }
    }

    async fn report_failure(&self, policy: &Policy, ended: &Ended) {
        let Self { context, .. } = self;
        let command: Vec<_> = self
            .command
            .iter()
            .map(|word| word.to_string_lossy().into_owned())
            .collect();
        let exit = Exit {
            command: &command,
            status: ended.status,
        };
        let found = report::failure_in(&policy.triage, &context.service(), &ended.output, Some(exit));
        let failure = context.place(Failure {
            service: String::new(),
            correlation_id: self.correlation_id(),
            ..found
        });

        // Explained first, or the failure would be its own past.
        let deadline = Instant::now() + PATIENCE;
        let (mut report, recorded) = context
            .explain(policy, &failure, true, PATIENCE - PUBLISH_RESERVE)
            .await;
        let mut records = vec![Kind::Failure(failure)];
        let attempt = self.outcome(OutcomeKind::GaveUp);
        if !(attempt.action.is_empty() && attempt.note.is_empty()) {
            report::tried_in_vain(&policy.triage, &mut report, &attempt);
            // The gateway blames the latest failure that it knows of. If the report has told it of this one,
            // the outcome can go first, and so end only the attempt before.
            records.insert(usize::from(!recorded), Kind::Outcome(attempt));
        }
        let (request, left) = (self.batch(records), deadline.saturating_duration_since(Instant::now()));
        let published = context
            .connection
            .call_within(left, async |mut client| client.publish(request).await)
            .await;

        self.deliver(&report);
        match published {
            Ok(_) => {}
            Err(_) if !report.history_missing.is_empty() => remark("faultgate: the failure was not reported"),
            Err(cause) => remark(format_args!("faultgate: the failure was not reported: {cause}")),
        }
    }

    /// Prints the report, and writes it wherever else it is wanted.
    fn deliver(&self, report: &Report) {
        match self.context.format().lay_out(report) {
            // The command's last line may be unfinished.
            Ok(text) => _ = anstream::stderr().write_all(format!("\n{text}\n").as_bytes()),
            Err(cause) => remark(format_args!("faultgate: {cause}")),
        }
        for path in &self.report {
            let is_json = path
                .extension()
                .is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
            save(
                report,
                if is_json { Format::Json } else { Format::Markdown },
                path,
                false,
            );
        }
        match std::env::var_os("GITHUB_STEP_SUMMARY").filter(|path| !path.is_empty()) {
            _ if !self.step_summary => {}
            Some(path) => save(report, Format::Markdown, path.as_ref(), true),
            None => remark("faultgate: --step-summary did nothing, as GITHUB_STEP_SUMMARY is not set"),
        }
    }

    /// An outcome of this command, with the fix that was tried.
    fn outcome(&self, kind: OutcomeKind) -> Outcome {
        let given = |flag: &Option<String>| flag.as_deref().unwrap_or_default().trim().to_owned();
        Outcome {
            kind: kind.into(),
            scope: given(&self.context.scope),
            stage: given(&self.context.stage),
            correlation_ids: vec![self.correlation_id()],
            action: given(&self.applied),
            note: given(&self.note),
            ..Outcome::default()
        }
    }

    /// A hash, because arguments may hold secrets.
    fn correlation_id(&self) -> String {
        self.correlation_id
            .clone()
            .filter(|id| !id.trim().is_empty())
            .unwrap_or_else(|| {
                let stage = self.context.stage.as_deref().unwrap_or_default().as_bytes();
                let words: Vec<_> = [stage]
                    .into_iter()
                    .chain(self.command.iter().map(|w| w.as_encoded_bytes()))
                    .collect();
                format!("exec.{:012x}", xxhash_rust::xxh3::xxh3_64(&words.join(&0)) >> 16)
            })
    }

    fn batch(&self, kinds: impl IntoIterator<Item = Kind>) -> PublishRequest {
        PublishRequest {
            records: kinds
                .into_iter()
                .map(|kind| Record {
                    kind: Some(kind),
                    ..Record::default()
                })
                .collect(),
            lane: self.context.connection.lane(),
            service: self.context.service.clone().unwrap_or_default(),
            ..PublishRequest::default()
        }
    }
}

fn save(report: &Report, format: Format, path: &Path, append: bool) {
    let saved = format.lay_out(report).and_then(|text| {
        let file = File::options()
            .create(true)
            .write(true)
            .append(append)
            .truncate(!append)
            .open(path);
        let text = if append {
            format!("\n{text}\n")
        } else {
            format!("{text}\n")
        };
        file.and_then(|mut file| file.write_all(text.as_bytes()))
            .map_err(|error| error.to_string())
    });
    if let Err(cause) = saved {
        remark(format_args!(
            "faultgate: cannot write the report to {}: {cause}",
            plain(&path.to_string_lossy())
        ));
    }
}
