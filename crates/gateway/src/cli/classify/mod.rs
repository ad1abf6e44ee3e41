//! `faultgate classify`: the gateway's own triage, run here.

mod input;

use std::{
    io::{self, IsTerminal, Write},
    path::PathBuf,
};

use faultgate_core::{
    ingest::{self, Item},
    model::{text, units::Span},
    triage::{Policy, tier},
};
use faultgate_proto::{
    Named,
    v1::{Flaw, Tier},
};
use serde_json::json;

use super::{
    policy::{self, LoadPolicyError},
    render::plain,
};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The error's text, or a failure as JSON. Standard input if left out
    text: Vec<String>,
    /// Read JSON Lines of failures, and print one object for each
    #[arg(long)]
    json: bool,
    /// The service whose own codes and matches apply
    #[arg(long)]
    service: Option<String>,
    /// A gateway's config file, for its codes, matches and redaction
    #[arg(long, short, env = "FAULTGATE_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum ClassifyError {
    #[error(transparent)]
    Policy(#[from] LoadPolicyError),
    #[error("give the error's text as an argument, or pipe it in")]
    NothingGiven,
    #[error("cannot go on: {0}")]
    Io(#[source] io::Error),
}

pub(super) fn run(args: &Args) -> Result<(), ClassifyError> {
    let policy = policy::load(args.config.clone())?;
    if args.text.is_empty() && io::stdin().is_terminal() {
        return Err(ClassifyError::NothingGiven);
    }
    let mut out = io::stdout().lock();
    let mut classify = |payload: &[u8]| {
        let mut answers = Vec::new();
        ingest::scan(payload, None, |item, flaw| {
            answers.push(answer(args, &policy, &item, flaw))
        });
        answers.iter().try_for_each(|answer| writeln!(out, "{answer}"))
    };
    let result = if !args.text.is_empty() {
        classify(args.text.join(" ").as_bytes())
    } else if args.json {
        input::by_line(io::stdin().lock(), &mut classify)
    } else {
        input::whole(io::stdin().lock()).and_then(|payload| classify(&payload))
    };
    match result {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(ClassifyError::Io(error)),
        _ => Ok(()),
    }
}

/// What is printed for one record.
fn answer(args: &Args, policy: &Policy, item: &Item<'_>, flaw: Flaw) -> String {
    let Item::Failure(failure) = item else {
        let said = "this record is no failure";
        return if args.json {
            json!({ "error": said }).to_string()
        } else {
            said.into()
        };
    };
    let evidence = &failure.evidence;
    let service = text::service(args.service.as_deref().unwrap_or(failure.service));
    let (verdict, rule) = policy.triage.explain(&service, evidence);
    let rule = match flaw {
        Flaw::Unspecified => rule,
        Flaw::InvalidField => format!("{rule}; a field with a wrong value was left out"),
        _ => evidence.message.into(),
    };
    let tier = tier::derive(&verdict, failure.is_last_attempt(), &policy.rules);
    let fingerprint = match &*verdict.fingerprint {
        "" => policy.triage.fingerprint(evidence),
        own => own.into(),
    };
    let dependency = policy.triage.dependency_of(evidence, &verdict);
    if args.json {
        let answer = json!({
            "category": verdict.category,
            "code": verdict.code,
            "dependency": dependency,
            "retryable": verdict.retryable,
            "tier": tier,
            "fingerprint": fingerprint,
            "severity": verdict.severity,
            "rule": rule,
        });
        return answer.to_string();
    }

    let retryable = if verdict.retryable {
        "retryable"
    } else {
        "not retryable"
    };
    let kind = format!("{}, {}, {retryable}", verdict.category.name(), verdict.severity.name());
    let mut rows = vec![
        ("code", verdict.code.to_string()),
        ("tier", meaning(tier).into()),
        ("kind", kind),
        ("dependency", dependency.to_string()),
        ("because", rule),
    ];
    if let Some(wait) = verdict.wait {
        rows.push(("wait", Span(wait).to_string()));
    }
    if let Some(entry) = policy.triage.entry(&service, &verdict.code) {
        rows.push(("cause", entry.cause.clone()));
        rows.push(("advice", entry.retry_advice.clone()));
    }
    rows.push(("fingerprint", fingerprint));
    table(&rows)
}

fn meaning(tier: Tier) -> &'static str {
    match tier {
        Tier::A => "A: a hard block, so a person must act",
        Tier::B => "B: infrastructure, so wait",
        _ => "C: this one request",
    }
}

/// A line for each label that has a value.
fn table(rows: &[(&str, String)]) -> String {
    let mut lines = Vec::new();
    for (label, value) in rows {
        if !value.is_empty() {
            lines.push(format!("{label:<12} {}", plain(value)));
        }
    }
    lines.join("\n")
}
