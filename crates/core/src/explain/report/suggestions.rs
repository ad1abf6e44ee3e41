//! The steps to suggest: the config's `[[suggestions]]`, then those of `suggestions.txt`.

use faultgate_proto::{
    Named,
    v1::{CauseKind, Suggestion, SuggestionSource},
};
use serde::{Deserialize, Serialize};

use crate::model::text;

const BUILT_IN: &str = include_str!("suggestions.txt");
const TEXT_CHARS_MAX: usize = 120;
const ID_BYTES_MAX: usize = 64;
/// Other words for the built-in stages, each of which heads its list.
const STAGE_WORDS: [&[&str]; 7] = [
    &["install", "setup", "deps", "dependencies"],
    &["build", "compile", "package"],
    &["lint", "format", "fmt", "typecheck"],
    &["test", "tests", "spec", "e2e"],
    &["migrate", "migration", "migrations"],
    &["merge", "rebase", "pr"],
    &["deploy", "release", "rollout", "publish"],
];

/// A step to suggest for a stage or for a code.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct SuggestionSettings {
    service: Option<String>,
    stage: Option<String>,
    code: Option<String>,
    /// The last part of its id.
    name: String,
    text: String,
}

#[derive(Debug)]
struct Step {
    service: Option<String>,
    /// Such as `stage.test`.
    subject: String,
    id: String,
    text: String,
}

#[derive(Debug)]
pub(crate) struct Suggestions(Vec<Step>);

impl Suggestions {
    pub(crate) fn new(settings: &[SuggestionSettings]) -> Result<Self, String> {
        let own = settings.iter().zip(1..).map(|(settings, number)| {
            Step::new(settings).map_err(|cause| format!("suggestions, entry {number}: {cause}"))
        });
        let built_in = BUILT_IN
            .lines()
            .filter(|line| !line.starts_with('#'))
            .filter_map(|line| {
                let (id, text) = line.split_once(' ')?;
                Some(Ok(Step {
                    service: None,
                    subject: id.rsplit_once('.')?.0.into(),
                    id: id.into(),
                    text: text.into(),
                }))
            });
        own.chain(built_in).collect::<Result<_, _>>().map(Self)
    }

    /// All that apply, in order. Of two with one id, the first counts.
    pub(super) fn of(&self, service: &str, stage: &str, codes: [&str; 2], kind: CauseKind) -> Vec<Suggestion> {
        let stage = slug(stage);
        // The last word of `build-and-test` or `deploy/lint` says most.
        let words = stage.rsplit('-').flat_map(|word| {
            [
                Some(word),
                STAGE_WORDS
                    .iter()
                    .find(|words| words.contains(&word))
                    .map(|words| words[0]),
            ]
        });
        let stages = [stage.as_str()].into_iter().chain(words.flatten());
        let stages = stages.map(|stage| (format!("stage.{stage}"), SuggestionSource::Stage));
        let causes = codes.map(|code| format!("code.{}", slug(code))).into_iter();
        let causes = causes.chain([format!("kind.{}", slug(&kind.name()))]);

        let mut found: Vec<Suggestion> = Vec::new();
        for (subject, source) in stages.chain(causes.map(|subject| (subject, SuggestionSource::Code))) {
            let applies = |step: &&Step| step.subject == subject && step.service.as_ref().is_none_or(|s| s == service);
            for Step { id, text, .. } in self.0.iter().filter(applies) {
                if found.iter().all(|earlier| earlier.id != *id) {
                    let (id, text) = (id.clone(), text.clone());
                    found.push(Suggestion {
                        id,
                        text,
                        source: source.into(),
                        ..Suggestion::default()
                    });
                }
            }
        }
        found
    }
}

impl Step {
    fn new(settings: &SuggestionSettings) -> Result<Self, String> {
        let SuggestionSettings {
            service,
            stage,
            code,
            name,
            text,
        } = settings;
        let subject = match (stage, code) {
            (Some(stage), None) => format!("stage.{}", slug(stage)),
            (None, Some(code)) => format!("code.{}", slug(code)),
            _ => return Err("give it either a `stage` or a `code`".into()),
        };
        let (id, text) = (format!("{subject}.{}", slug(name)), text.trim());
        if id.split('.').any(str::is_empty) {
            return Err("its `name`, and its `stage` or `code`, each need a letter or a digit".into());
        }
        if id.len() > ID_BYTES_MAX {
            return Err(format!("its id, {id}, is over {ID_BYTES_MAX} bytes; shorten `name`"));
        }
        if !(1..=TEXT_CHARS_MAX).contains(&text.chars().count()) || text.contains(char::is_control) {
            return Err(format!("`text` must be one line of 1 to {TEXT_CHARS_MAX} characters"));
        }
        Ok(Self {
            service: service.as_deref().map(|name| text::service(name).into()),
            subject,
            id,
            text: text.into(),
        })
    }
}

/// `unit-tests` for `Unit tests`, and `disk-full` for `DISK_FULL`.
fn slug(name: &str) -> String {
    let words = name
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").to_lowercase()
}
