//! Finds the code for an error's text.
//!
//! `tokens` reduces the text to the words that may count as evidence, `rules` finds the phrases of
//! `rules.txt` and `families/` among them, and the rule with the highest rank decides.

mod blanks;
mod chunk;
mod languages;
mod numbered;
mod products;
pub(super) mod rules;
mod status;
mod token;
mod tokens;
mod whose;

use std::{fmt, sync::LazyLock};

use regex::bytes::Regex;

use self::rules::{ROOT_CAUSE_RANK_MIN, RULES, Rule};
pub(super) use self::{blanks::may_read, rules::Hit};
use self::{token::END_BYTES_MAX, tokens::Tokens};
use super::lines::{self, Role};
use super::{plain, texts::Texts, wait};

/// A limit that lifts sooner than this is a throttle, whatever it is called.
const SOON_MILLIS_MAX: u64 = 5 * 60 * 1000;
const BROWSER_QUOTA: [&str; 5] = [
    "QuotaExceededError",
    "QUOTA_EXCEEDED_ERR",
    "DOM_QUOTA",
    "DOMException",
    "'Storage'",
];
const BACKEND: &str = "#backend";
const PYTHON_CHAIN: &str = "above exception";
const MODEL_PROVIDERS: &str = "providerauth,openai,anthropic,claude,gemini,generativelanguage,bedrock,mistral,cohere,\
    groq,openrouter,deepseek,litellm,x-api-key,chat/completions,invalid_api_key,incorrect api key provided";

static NAMES_MODEL_PROVIDER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!("(?i-u){}", MODEL_PROVIDERS.replace(',', "|"))).expect("the pattern is valid")
});

/// The rule that decided.
#[derive(Debug)]
pub(super) struct Finding {
    pub(super) code: &'static str,
    /// What ran out belongs to a user's phone or browser.
    pub(super) on_device: bool,
    hit: Hit<'static>,
}

impl Finding {
    /// Whether the words are enough to block a scope with the default settings.
    pub(super) fn always_blocks(&self) -> bool {
        self.hit.rule.always_blocks
    }
}

/// Whether a code says that memory or storage ran out. A browser calls its storage a quota.
pub(super) fn is_exhaustion(code: &str, error_type: &str, message: &str) -> bool {
    let is_browser_quota = || {
        [error_type, message]
            .iter()
            .any(|text| BROWSER_QUOTA.iter().any(|name| text.contains(name)))
    };
    matches!(code, "OUT_OF_MEMORY" | "DISK_FULL" | "READ_ONLY_STORAGE")
        || (code == "QUOTA_EXHAUSTED" && is_browser_quota())
}

/// One search for the best rule, which is most of the work.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Search {
    /// In all but the log.
    Error,
    /// The same, for an error that asks for a short wait, names a backend, or does both.
    Soon,
    Backend,
    SoonAndBackend,
    Log,
}

impl Search {
    pub(super) fn run(self, texts: &Texts<'_>) -> Option<Hit<'static>> {
        let mut tokens = Tokens::new(&RULES);
        if self == Self::Log {
            read(&mut tokens, &texts.log);
            tokens.push_codes(&[&texts.log]);
            return RULES.best(&tokens.list);
        }
        tokens.push_status(texts.http_status);
        tokens.push_name(texts.code);
        tokens.push_name(&texts.error_type);
        read(&mut tokens, &texts.message);
        read(&mut tokens, &texts.detail);
        tokens.push_codes(&[texts.code, &texts.error_type, &texts.message, &texts.detail]);
        if matches!(self, Self::Soon | Self::SoonAndBackend) {
            tokens.push_mark("#soon");
        }
        if matches!(self, Self::Backend | Self::SoonAndBackend) {
            tokens.push_mark(BACKEND);
        }
        RULES.best(&tokens.list)
    }
}

pub(super) fn classify(texts: &Texts<'_>) -> Option<Finding> {
    classify_with(texts, |search| search.run(texts))
}

/// The same, for a caller that may know the result of a search without running it.
pub(super) fn classify_with(
    texts: &Texts<'_>,
    mut best: impl FnMut(Search) -> Option<Hit<'static>>,
) -> Option<Finding> {
    let mut hit = best(Search::Error);
    let is_soon = hit.as_ref().is_some_and(|hit| hit.rule.code == "QUOTA_EXHAUSTED")
        && wait::find(&texts.message)
            .or_else(|| wait::find(&texts.detail))
            .is_some_and(|wait| wait <= SOON_MILLIS_MAX);
    if is_soon {
        hit = best(Search::Soon);
    }
    if hit.as_ref().is_some_and(|hit| hit.rule.source.contains(BACKEND)) && whose::names_backend(texts) {
        hit = best(if is_soon {
            Search::SoonAndBackend
        } else {
            Search::Backend
        });
    }
    if !texts.log.is_empty() && hit.as_ref().is_none_or(|hit| hit.rule.is_hint()) {
        // A log tells of much besides the failure, so it takes a root cause there to block anyone.
        let logged = best(Search::Log).filter(|Hit { rule, .. }| !rule.blocks || rule.rank >= ROOT_CAUSE_RANK_MIN);
        hit = logged.filter(|hit| !hit.rule.is_hint()).or(hit);
    }
    let hit = hit?;
    let from_provider = matches!(hit.rule.code, "AUTH_FAILED" | "CREDENTIALS_EXPIRED") && names_model_provider(texts);
    Some(Finding {
        code: if from_provider {
            "PROVIDER_AUTH_FAILED"
        } else {
            hit.rule.code
        },
        on_device: is_exhaustion(hit.rule.code, &texts.error_type, &texts.message) && whose::names_device(texts),
        hit,
    })
}

/// How strongly one line speaks of an error, if at all.
pub(crate) fn rank(line: &str) -> Option<u8> {
    let mut tokens = Tokens::new(&RULES);
    read(&mut tokens, line);
    tokens.push_codes(&[line]);
    RULES.best(&tokens.list).map(|hit| hit.rule.rank)
}

/// Adds the words of `text` with its root cause last, since the later of two equal rules wins.
fn read(tokens: &mut Tokens, text: &str) {
    if text.is_empty() {
        return;
    }
    let text = plain::ends(text, END_BYTES_MAX);
    let text = plain::unescape(&text);
    let mut push = |exception| {
        lines::roles(exception)
            .filter(|&(role, _)| role == Role::Text)
            .for_each(|(_, line)| {
                tokens.push_line(line);
                for english in languages::in_english(line) {
                    tokens.push_line(english);
                }
            });
    };
    // Python alone prints the cause before what wraps it. Looking for that is far cheaper than splitting at it.
    if text.contains(PYTHON_CHAIN) {
        text.rsplit(PYTHON_CHAIN).for_each(push)
    } else {
        push(&text)
    }
}

fn names_model_provider(texts: &Texts<'_>) -> bool {
    [texts.code, &texts.error_type, &texts.message, &texts.detail]
        .into_iter()
        .any(|text| NAMES_MODEL_PROVIDER.is_match(plain::ends(text, END_BYTES_MAX).as_bytes()))
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Rule { source, rank, .. } = self.hit.rule;
        let words: Vec<_> = self
            .hit
            .words
            .iter()
            .map(|&word| RULES.spelling(word).unwrap_or("…"))
            .collect();
        let words = words.join(" ");
        match words.strip_prefix('#').filter(|status| status.parse::<u16>().is_ok()) {
            Some(status) => write!(f, "HTTP status {status}")?,
            None => write!(f, "\"{words}\"")?,
        }
        write!(f, " means {}, by the rule `{source}` of rank {rank}", self.code)?;
        if self.on_device {
            f.write_str("; it happened on a user's device, so it blocks nobody")?;
        }
        Ok(())
    }
}
