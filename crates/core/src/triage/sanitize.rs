//! Makes a sample safe to store and show, and bounds its size.

use std::collections::BTreeMap;

use faultgate_proto::{
    journal::Note,
    v1::{Action, Failure, Record, record},
};

use super::excerpt::{CAUSE_BYTES_MAX, Excerpt};
use super::lines::{self, Role};
use super::mask::mask_length;
use super::words::among;
use super::{classify, compiled::Triage, hosts, settings::Link};
use crate::model::text;

// With the names, these add up to about 12 KiB.
const TITLE_BYTES_MAX: usize = 160;
const MESSAGE_BYTES_MAX: usize = 2048;
const USER_MESSAGE_BYTES_MAX: usize = 400;
const DETAIL_BYTES_MAX: usize = 2048;
const GOAL_BYTES_MAX: usize = 256;
const ID_BYTES_MAX: usize = 128;
const NAME_BYTES_MAX: usize = 64;
const LOG_LINES_MAX: usize = 10;
const LOG_LINE_BYTES_MAX: usize = 150;
const ATTRIBUTES_MAX: usize = 32;
const ATTRIBUTE_BYTES_MAX: usize = 256;
const ATTRIBUTES_BYTES_MAX: usize = 2048;
const ACTIONS_MAX: usize = 8;
const ACTION_NAME_BYTES_MAX: usize = 48;
const SHORTCUT_BYTES_MAX: usize = 16;
const URLS_BYTES_MAX: usize = 768;
const PART_NAMES_MAX: usize = 5;
const WASTED_UNITS_MAX: usize = 8;
const UNIT_BYTES_MAX: usize = 32;

/// Stands where text was cut.
const CUT: &str = "…";

impl Triage {
    /// Makes every field of `sample` safe to store and show, and bounds its size. Doing it twice
    /// changes nothing. The service, scope and code are left alone.
    pub fn sanitize(&self, sample: &mut Failure) {
        sample.message = self.sanitize_trace(&sample.message, MESSAGE_BYTES_MAX);
        sample.detail = self.sanitize_trace(&sample.detail, DETAIL_BYTES_MAX);
        sample.log = self.sanitize_log(&sample.log);
        sample.attributes = self.sanitize_attributes(&sample.attributes);
        self.sanitize_actions(&mut sample.actions);
        let amounts = sample
            .wasted
            .iter()
            .filter(|(_, amount)| amount.is_finite() && **amount >= 0.0);
        let amounts = amounts.map(|(unit, &amount)| (self.sanitize_text(unit, UNIT_BYTES_MAX), amount));
        sample.wasted = amounts.take(WASTED_UNITS_MAX).collect();
        if let Some(parts) = &mut sample.parts {
            parts.names.truncate(PART_NAMES_MAX);
        }
        for (field, bytes) in short_fields(sample) {
            *field = self.sanitize_text(field, bytes);
        }
        sample.dependency = self.dependency_name(&sample.dependency).into_owned();
        sample.correlation_id = self.sanitize_text(&sample.correlation_id, ID_BYTES_MAX);
    }

    /// The same for any other text of a producer's, cut to `bytes`.
    pub fn sanitize_text(&self, text: &str, bytes: usize) -> String {
        self.cut(&self.redactor.clean(text), bytes)
    }

    /// The same for the two texts of a note, which come out as they would in a sample.
    pub(crate) fn sanitize_note(&self, note: &mut Note) {
        note.correlation_id = self.sanitize_text(&note.correlation_id, ID_BYTES_MAX);
        note.user_message = self.sanitize_text(&note.user_message, USER_MESSAGE_BYTES_MAX);
    }

    /// Masks the secrets in a record on its way to the input stream. Nothing is cut, and what an
    /// outcome is matched by stays as it is, so the engine decides as it would have.
    pub fn redact_record(&self, record: &mut Record) {
        let mask = |field: &mut String| {
            if let Some(masked) = self.redactor.masked(field) {
                *field = masked;
            }
        };
        // Masking would miss a URL's user and could hide its host, so a dependency is tidied instead.
        let tidy = |dependency: &mut String| *dependency = hosts::tidy(&self.redactor, dependency).into_owned();
        match &mut record.kind {
            Some(record::Kind::Failure(failure)) => {
                tidy(&mut failure.dependency);
                let Failure {
                    code,
                    message,
                    detail,
                    log,
                    ..
                } = failure;
                [code, message, detail, log].into_iter().for_each(mask);
                short_fields(failure).for_each(|(field, _)| mask(field));
                for Action {
                    label,
                    url,
                    shortcut,
                    id,
                    ..
                } in &mut failure.actions
                {
                    [label, url, shortcut, id].into_iter().for_each(mask);
                }
                let masked = |text: String| self.redactor.masked(&text).unwrap_or(text);
                let attributes = std::mem::take(&mut failure.attributes)
                    .into_iter()
                    .map(|(name, value)| {
                        let value = self.redactor.attribute(&name, &value).unwrap_or_else(|| masked(value));
                        (masked(name), value)
                    });
                failure.attributes = attributes.collect();
                let wasted = std::mem::take(&mut failure.wasted).into_iter();
                failure.wasted = wasted.map(|(unit, amount)| (masked(unit), amount)).collect();
            }
            Some(record::Kind::Outcome(outcome)) => {
                tidy(&mut outcome.dependency);
                [
                    &mut outcome.environment,
                    &mut outcome.fingerprint,
                    &mut outcome.code,
                    &mut outcome.stage,
                    &mut outcome.action,
                    &mut outcome.note,
                ]
                .into_iter()
                .for_each(mask);
            }
            Some(record::Kind::Quota(quota)) => mask(&mut quota.name),
            Some(record::Kind::Calls(calls)) => {
                tidy(&mut calls.dependency);
                mask(&mut calls.environment);
                mask(&mut calls.instance);
            }
            // Masking could give two components one name, and then one's beats would cover for the other.
            Some(record::Kind::Heartbeat(_)) | None => {}
        }
    }

    /// Cuts text that is already clean, to a result in which a second pass finds nothing.
    fn cut(&self, clean: &str, bytes: usize) -> String {
        if clean.len() <= bytes {
            return clean.into();
        }
        let Some(mut room) = bytes.checked_sub(CUT.len()) else {
            return String::new();
        };
        loop {
            let kept = text::prefix(clean, room);
            let splits_mask = |&at: &usize| mask_length(&clean[at..]).is_some_and(|length| at + length > kept.len());
            let kept = &kept[..kept.rfind('[').filter(splits_mask).unwrap_or(kept.len())];
            let cut = format!("{kept}{CUT}");
            // What is left of a long number or word may look like a secret.
            match self.redactor.first(&cut) {
                Some(start) if start < kept.len() => room = start,
                _ => return cut,
            }
        }
    }

    /// Keeps both ends and the causes between them, since a trace may state its root cause anywhere.
    fn sanitize_trace(&self, text: &str, bytes: usize) -> String {
        let clean = self.redactor.clean(text);
        if clean.len() <= bytes {
            return clean.into();
        }
        let Excerpt { head, causes, tail } = Excerpt::of(&clean, bytes / 3);
        let causes = causes.iter().map(|cause| self.cut(cause, CAUSE_BYTES_MAX));
        let rest = causes.map(|cause| format!("\n{cause}\n{CUT}"));
        let rest: String = rest.chain(tail.map(|tail| format!("\n{tail}"))).collect();
        let head = self.cut(head, bytes.saturating_sub(rest.len()));
        self.sanitize_text(&(head + &rest), bytes)
    }

    fn sanitize_log(&self, log: &str) -> String {
        let clean = self.redactor.clean(log);
        let lines = clean.lines().count();
        let last_start = lines.saturating_sub(LOG_LINES_MAX);
        let error = if last_start > 0 { error_line(&clean) } else { None };
        let start = error.map_or(last_start, |line| {
            line.saturating_sub(LOG_LINES_MAX / 2).min(last_start)
        });
        let mut kept: Vec<_> = clean
            .lines()
            .skip(start)
            .take(LOG_LINES_MAX)
            .map(String::from)
            .collect();
        if let Some(first) = kept.first_mut().filter(|_| start > 0) {
            first.insert_str(0, "… ");
        }
        if let Some(last) = kept.last_mut().filter(|_| start < last_start) {
            last.push_str(" …");
        }
        let kept: Vec<_> = kept
            .iter()
            .map(|line| self.sanitize_text(line, LOG_LINE_BYTES_MAX))
            .collect();
        kept.join("\n").trim_end_matches('\n').into()
    }

    fn sanitize_attributes(&self, attributes: &BTreeMap<String, String>) -> BTreeMap<String, String> {
        let clean = attributes.iter().take(ATTRIBUTES_MAX).map(|(name, value)| {
            let short = self.sanitize_text(name, ACTION_NAME_BYTES_MAX);
            let mask = self
                .redactor
                .attribute(name, value)
                .or_else(|| self.redactor.attribute(&short, value));
            (
                short,
                mask.unwrap_or_else(|| self.sanitize_text(value, ATTRIBUTE_BYTES_MAX)),
            )
        });
        let mut clean: BTreeMap<_, _> = clean.collect();
        // Long values give way together, so that every name is kept.
        let mut bytes = ATTRIBUTE_BYTES_MAX;
        while clean
            .iter()
            .map(|(name, value)| name.len() + value.len())
            .sum::<usize>()
            > ATTRIBUTES_BYTES_MAX
            && bytes > 32
        {
            bytes /= 2;
            clean.values_mut().for_each(|value| *value = self.cut(value, bytes));
        }
        clean
    }

    fn sanitize_actions(&self, actions: &mut Vec<Action>) {
        actions.truncate(ACTIONS_MAX);
        let mut room = URLS_BYTES_MAX;
        for action in actions {
            action.label = self.sanitize_text(&action.label, ACTION_NAME_BYTES_MAX);
            action.id = self.sanitize_text(&action.id, ACTION_NAME_BYTES_MAX);
            action.shortcut = self.sanitize_text(&action.shortcut, SHORTCUT_BYTES_MAX);
            // A link that was cut would lead somewhere else, so it is kept whole or not at all.
            let url = self.redactor.clean(action.url.trim());
            action.url = if Link::is_valid(&url) && url.len() <= room {
                url.into()
            } else {
                String::new()
            };
            room -= action.url.len();
        }
    }
}

/// The fields that need only masking and cutting, each with its size.
fn short_fields(failure: &mut Failure) -> impl Iterator<Item = (&mut String, usize)> {
    let Failure {
        title,
        user_message,
        error_type,
        fingerprint,
        trace_id,
        dependency,
        environment,
        fallback,
        parts,
        work,
        ..
    } = failure;
    let own = [
        (title, TITLE_BYTES_MAX),
        (user_message, USER_MESSAGE_BYTES_MAX),
        (error_type, ID_BYTES_MAX),
        (fingerprint, ID_BYTES_MAX),
        (trace_id, NAME_BYTES_MAX),
        (dependency, ID_BYTES_MAX),
        (environment, ID_BYTES_MAX),
    ];
    let work = work.iter_mut().flat_map(|work| {
        [
            (&mut work.stage, ID_BYTES_MAX),
            (&mut work.goal, GOAL_BYTES_MAX),
            (&mut work.issue, ID_BYTES_MAX),
        ]
    });
    let fallback = fallback
        .iter_mut()
        .flat_map(|fallback| [&mut fallback.component, &mut fallback.name]);
    let names = fallback.chain(parts.iter_mut().flat_map(|parts| &mut parts.names));
    own.into_iter()
        .chain(work)
        .chain(names.map(|name| (name, NAME_BYTES_MAX)))
}

/// The first of the lines that speak most clearly of an error.
fn error_line(log: &str) -> Option<usize> {
    let says_so = |line: &str| {
        let mut words = line.split(|c: char| !c.is_ascii_alphanumeric());
        words.any(|word| among!(word, "error err fatal fail failed panic exception"))
    };
    let lines = lines::roles(log)
        .enumerate()
        .filter(|(_, (role, _))| *role == Role::Text);
    let scored = lines.map(|(at, (_, line))| (at, classify::rank(line).unwrap_or(0) + 30 * u8::from(says_so(line))));
    scored
        .filter(|&(_, score)| score > 0)
        .min_by_key(|&(_, score)| std::cmp::Reverse(score))
        .map(|(at, _)| at)
}
