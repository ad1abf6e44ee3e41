//! `faultgate exec`: runs a command, and reports its failure or its success.

mod child;
mod destinations;
mod relay;

use std::{ffi::OsString, io, time::Duration};

use faultgate_client::Gateway;
use faultgate_core::{
    explain::report::{self, Exit},
    model::{scope, text},
    triage::Policy,
};
use faultgate_proto::v1::{Failure, Outcome, OutcomeKind, PublishRequest, Record, record::Kind};
use tokio::time::Instant;
use tonic::Code;

use self::{child::Ended, destinations::Destinations};
use super::{
    output::remark,
    policy::LoadPolicyError,
    report_flags::{PATIENCE, ReportFlags},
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
    /// Let the failure page someone, as one on a main branch might. Without this it pages nobody
    #[arg(long)]
    notify: bool,
    #[command(flatten)]
    destinations: Destinations,
    #[command(flatten)]
    flags: ReportFlags,
}

/// Why the command was never tried.
#[derive(Debug, thiserror::Error)]
pub(super) enum ExecError {
    #[error(transparent)]
    Policy(#[from] LoadPolicyError),
    #[error("cannot watch over the command: {0}")]
    Watch(#[source] io::Error),
}

/// Ends the process as the command ended. It returns only if the command was never tried.
pub(super) async fn run(args: Args) -> Result<(), ExecError> {
    let policy = args.flags.policy()?;
    let ended = child::run(&args.command).map_err(ExecError::Watch)?;
    if ended.interrupted {
        ended.imitate()
    }
    match ended.status {
        0 => args.report_success().await,
        _ => args.report_failure(&policy, &ended).await,
    }
    ended.imitate()
}

impl Args {
    async fn report_success(&self) {
        let of_command = self.outcome(OutcomeKind::Recovered);
        let mut in_own_scope = of_command.clone();
        // The success ends all of its stage. With no stage it must name the command, or it would end the whole scope.
        if !in_own_scope.stage.is_empty() {
            in_own_scope.correlation_ids.clear();
        }
        // Earlier runs lie beside this one. Their other commands may still be failing, so there it names its own.
        let path = text::scope(&of_command.scope).into_owned();
        let parent = scope::at_and_above(&path).nth(1);
        let in_earlier_runs = parent.map(|parent| Outcome {
            scope: parent.into(),
            ..of_command
        });

        let only_own = self.batch([Kind::Outcome(in_own_scope.clone())]);
        let outcomes = [in_own_scope].into_iter().chain(in_earlier_runs);
        let both = self.batch(outcomes.map(Kind::Outcome));
        let publish = async |client: Gateway| match client.publish(both).await {
            // The token may be bound to this very scope.
            Err(status) if status.code() == Code::PermissionDenied => client.publish(only_own).await,
            answer => answer,
        };
        if let Err(cause) = self.flags.connection.call_within(PATIENCE, publish).await {
            remark(format_args!("faultgate: the success was not reported: {cause}"));
        }
    }

    async fn report_failure(&self, policy: &Policy, ended: &Ended) {
        let failure = self.failure(policy, ended);

        // Explained before it is published, or the report would list it among its own past issues.
        let deadline = Instant::now() + PATIENCE;
        let patience = PATIENCE - PUBLISH_RESERVE;
        let answer = self.flags.explain(policy, &failure, true, patience).await;
        let mut report = answer.report.unwrap_or_default();

        let mut records = vec![Kind::Failure(failure)];
        let failed_fix = self.outcome(OutcomeKind::GaveUp);
        if !failed_fix.action.is_empty() || !failed_fix.note.is_empty() {
            report::tried_in_vain(&policy.triage, &mut report, &failed_fix);
            // The gateway blames the latest failure that it knows of. If the report has told it of this one,
            // the outcome can go first, and so end only the attempt before.
            let position = if answer.recorded { 0 } else { 1 };
            records.insert(position, Kind::Outcome(failed_fix));
        }
        let request = self.batch(records);
        let publish = async |client: Gateway| client.publish(request).await;
        let time_left = deadline.saturating_duration_since(Instant::now());
        let published = self.flags.connection.call_within(time_left, publish).await;

        self.destinations.deliver(&report, self.flags.format());
        match published {
            Ok(_) => {}
            // The report has given the cause.
            Err(_) if !report.history_missing.is_empty() => remark("faultgate: the failure was not reported"),
            Err(cause) => remark(format_args!("faultgate: the failure was not reported: {cause}")),
        }
    }

    /// The failure that the command's output and exit status tell of.
    fn failure(&self, policy: &Policy, ended: &Ended) -> Failure {
        let words = self.command.iter().map(|word| word.to_string_lossy().into_owned());
        let command: Vec<_> = words.collect();
        let exit = Exit {
            command: &command,
            status: ended.status,
        };
        let found = report::failure_in(&policy.triage, &self.flags.service(), &ended.output, Some(exit));
        self.flags.apply_to(Failure {
            service: String::new(),
            correlation_id: self.correlation_id(),
            notify: if self.notify { None } else { Some(false) },
            ..found
        })
    }

    /// An outcome of this command, with the fix that was tried.
    fn outcome(&self, kind: OutcomeKind) -> Outcome {
        let given = |flag: &Option<String>| flag.as_deref().unwrap_or_default().trim().to_owned();
        Outcome {
            kind: kind.into(),
            scope: given(&self.flags.scope),
            environment: given(&self.flags.environment),
            stage: given(&self.flags.stage),
            correlation_ids: vec![self.correlation_id()],
            action: given(&self.applied),
            note: given(&self.note),
            ..Outcome::default()
        }
    }

    /// The one given, or else a hash, because arguments may hold secrets.
    fn correlation_id(&self) -> String {
        if let Some(id) = &self.correlation_id
            && !id.trim().is_empty()
        {
            return id.clone();
        }
        let stage = self.flags.stage.as_deref().unwrap_or_default();
        let mut words = vec![stage.as_bytes()];
        words.extend(self.command.iter().map(|word| word.as_encoded_bytes()));
        let hash = xxhash_rust::xxh3::xxh3_64(&words.join(&0));
        format!("exec.{:012x}", hash >> 16)
    }

    fn batch(&self, kinds: impl IntoIterator<Item = Kind>) -> PublishRequest {
        let record = |kind| Record {
            kind: Some(kind),
            ..Record::default()
        };
        PublishRequest {
            records: kinds.into_iter().map(record).collect(),
            lane: self.flags.connection.lane(),
            service: self.flags.service.clone().unwrap_or_default(),
            ..PublishRequest::default()
        }
    }
}
