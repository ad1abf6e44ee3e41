//! `faultgate classify`: the gateway's own triage, run here.

use std::{
    io::{self, BufRead, IsTerminal, Read, Write},
    path::PathBuf,
};

use faultgate_core::{
    ingest::{self, FailureView, Item, PAYLOAD_BYTES_MAX},
    model::text,
    triage::{Policy, tier},
};
use faultgate_proto::{
    Named,
    v1::{Flaw, Tier},
};
use serde_json::json;

use super::render::plain;
use crate::config::Sources;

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

pub(super) fn run(args: &Args) -> Result<(), String> {
    let policy = Sources::of_file(args.config.clone())
        .load()?
        .policy()
        .map_err(|error| error.to_string())?;
    if args.text.is_empty() && io::stdin().is_terminal() {
        return Err("give the error's text as an argument, or pipe it in".into());
    }
    let mut out = io::stdout().lock();
    let mut classify = |payload: &[u8]| {
        let mut reports = Vec::new();
        ingest::scan(payload, None, |item, flaw| {
            reports.push(report(args, &policy, &item, flaw))
        });
        reports.iter().try_for_each(|report| writeln!(out, "{report}"))
    };
    let result = match args.text.is_empty() {
        true => read(io::stdin().lock(), args.json, &mut classify),
        false => classify(args.text.join(" ").as_bytes()),
    };
    match result {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(format!("cannot go on: {error}")),
        _ => Ok(()),
    }
}

/// Hands over the input whole, or `by_line`, in which case it may be of any length.
fn read(mut input: impl BufRead, by_line: bool, each: &mut impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
    let limit = PAYLOAD_BYTES_MAX as u64 + 1;
    let mut payload = Vec::new();
    if by_line
        && matches!(
            input.fill_buf()?,
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [_, 0, ..] | [0, ..]
        )
    {
        // UTF-16 cannot be cut at newline bytes.
        input.read_to_end(&mut payload)?;
        let text = ingest::text(&payload).ok_or_else(|| io::Error::other("the input is not text; save it as UTF-8"))?;
        return lines(text.as_bytes(), each);
    }
    if by_line {
        return lines(input, each);
    }
    input.take(limit).read_to_end(&mut payload)?;
    each(&payload)
}

fn lines(mut input: impl BufRead, each: &mut impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
    let limit = PAYLOAD_BYTES_MAX as u64 + 1;
    let mut line = Vec::new();
    while input.by_ref().take(limit).read_until(b'\n', &mut line)? > 0 {
        match line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii() {
            b"" => {}
            // No line of its own, but the start of indented JSON.
            b"{" | b"[" => {
                input.by_ref().take(limit).read_to_end(&mut line)?;
                each(&line)?;
            }
            _ => each(&line)?,
        }
        if line.len() > PAYLOAD_BYTES_MAX && !line.ends_with(b"\n") {
            input.skip_until(b'\n')?;
        }
        line.clear();
    }
    Ok(())
}

fn report(args: &Args, policy: &Policy, item: &Item<'_>, flaw: Flaw) -> String {
    let Item::Failure(failure) = item else {
        let said = "this record is no failure";
        return if args.json {
            json!({ "error": said }).to_string()
        } else {
            said.into()
        };
    };
    let FailureView { evidence, .. } = failure;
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
    if args.json {
        let (code, retryable, category, severity) =
            (verdict.code, verdict.retryable, verdict.category, verdict.severity);
        return json!({
            "category": category, "code": code, "retryable": retryable, "tier": tier,
            "fingerprint": fingerprint, "severity": severity, "rule": rule,
        })
        .to_string();
    }

    let entry = policy.triage.entry(&service, &verdict.code);
    let meaning = match tier {
        Tier::A => "A: a hard block, so a person must act",
        Tier::B => "B: infrastructure, so wait",
        _ => "C: this one request",
    };
    let retryable = if verdict.retryable {
        "retryable"
    } else {
        "not retryable"
    };
    let rows = [
        ("code", Some(verdict.code.to_string())),
        ("tier", Some(meaning.into())),
        (
            "kind",
            Some(format!(
                "{}, {}, {retryable}",
                verdict.category.name(),
                verdict.severity.name()
            )),
        ),
        ("because", Some(rule)),
        (
            "wait",
            verdict
                .wait
                .map(|wait| faultgate_core::model::units::Span(wait).to_string()),
        ),
        ("cause", entry.map(|entry| entry.cause.clone())),
        ("advice", entry.map(|entry| entry.retry_advice.clone())),
        ("fingerprint", Some(fingerprint)),
    ];
    let rows = rows
        .into_iter()
        .filter_map(|(label, value)| Some((label, value.filter(|value| !value.is_empty())?)));
    rows.map(|(label, value)| format!("{label:<12} {}", plain(&value)))
        .collect::<Vec<_>>()
        .join("\n")
}
