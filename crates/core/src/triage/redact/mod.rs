//! Masks secrets, in one pass that allocates nothing unless it finds one.
//!
//! `formats` knows the secrets that show by their shape, and `pairs` those that show by their name.

mod formats;
mod pairs;
mod scan;

use std::borrow::Cow;
use std::ops::Range;

use self::scan::{is_word, run_end};
use super::{
    error::SettingsError,
    settings::{RedactionRule, RedactionSettings, SecretSettings},
};
use crate::model::controls;

const MASK_PREFIX: &str = "[redacted:";
const RULE_NAME_BYTES_MAX: usize = 32;
/// A mask can uncover a neighbour, as when a card number runs into a key.
const PASSES_MAX: usize = 4;

/// Given a text and one word of it, finds a secret that starts there or that the word introduces.
type Detector = fn(&str, Range<usize>) -> Option<Range<usize>>;

const DETECTORS: [(RedactionRule, Detector); 9] = [
    (RedactionRule::PrivateKey, formats::private_key),
    (RedactionRule::Jwt, formats::jwt),
    (RedactionRule::ApiKey, formats::api_key),
    (RedactionRule::Bearer, pairs::bearer),
    (RedactionRule::Basic, pairs::basic),
    (RedactionRule::UrlPassword, pairs::url_password),
    (RedactionRule::KeyValue, pairs::key_value),
    (RedactionRule::Email, formats::email),
    (RedactionRule::Card, formats::card),
];

#[derive(Debug, Default)]
pub(super) struct Redactor {
    detectors: Vec<(RedactionRule, Detector)>,
    custom: Vec<SecretSettings>,
    masks_attributes: bool,
}

impl Redactor {
    pub(super) fn new(settings: &RedactionSettings) -> Result<Self, SettingsError> {
        if let Some(rule) = settings.rules.iter().find(|rule| !is_rule_name(rule.name.as_bytes())) {
            return Err(SettingsError::RedactionRuleName {
                name: rule.name.clone(),
                bytes_max: RULE_NAME_BYTES_MAX,
            });
        }
        if !settings.enabled {
            return Ok(Self::default());
        }
        let is_on = |rule| !settings.disable.contains(&rule);
        Ok(Self {
            detectors: DETECTORS.into_iter().filter(|&(rule, _)| is_on(rule)).collect(),
            custom: settings.rules.clone(),
            masks_attributes: is_on(RedactionRule::Attribute),
        })
    }

    /// `text` without control characters or secrets.
    pub(super) fn clean<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if text.is_empty() {
            return text.into();
        }
        let plain = controls::strip(text);
        self.mask(&plain).map_or(plain, Cow::Owned)
    }

    /// The same, but only if there is a secret. Colour codes go first, since they can split one.
    pub(super) fn masked(&self, text: &str) -> Option<String> {
        self.mask(&controls::strip(text))
    }

    /// The mask for an attribute's whole value, if its name calls for one.
    pub(super) fn attribute(&self, name: &str, value: &str) -> Option<String> {
        let is_secret = self.masks_attributes && !value.is_empty() && pairs::is_secret_attribute(name);
        is_secret.then(|| format!("{MASK_PREFIX}{}]", RedactionRule::Attribute.name()))
    }

    /// Whether one of the user's own rules finds something in `text`.
    pub(super) fn has_custom_match(&self, text: &str) -> bool {
        self.custom.iter().any(|rule| rule.pattern.0.is_match(text))
    }

    /// Where the first secret starts.
    pub(super) fn first(&self, text: &str) -> Option<usize> {
        self.secrets(text).first().map(|(range, _)| range.start)
    }

    fn mask(&self, text: &str) -> Option<String> {
        let mut masked = self.mask_once(text)?;
        for _ in 1..PASSES_MAX {
            let Some(again) = self.mask_once(&masked) else { break };
            masked = again;
        }
        Some(masked)
    }

    fn mask_once(&self, text: &str) -> Option<String> {
        let secrets = Some(self.secrets(text)).filter(|secrets| !secrets.is_empty())?;
        let mut masked = String::with_capacity(text.len());
        let mut copied = 0;
        for (range, rule) in secrets {
            if range.start >= copied {
                masked.extend([&text[copied..range.start], MASK_PREFIX, rule, "]"]);
            }
            copied = copied.max(range.end);
        }
        masked.push_str(&text[copied..]);
        Some(masked)
    }

    /// In order of their start. The user's may overlap others.
    fn secrets(&self, text: &str) -> Vec<(Range<usize>, &str)> {
        let mut secrets = Vec::new();
        let mut at = 0;
        let mut unmasked = 0;
        while let Some(&byte) = text.as_bytes().get(at) {
            if byte == b'['
                && let Some(length) = mask_length(&text[at..])
            {
                self.find_custom(text, unmasked..at, &mut secrets);
                at += length;
                unmasked = at;
            } else if is_word(byte) {
                let word = at..run_end(text, at, is_word);
                let found = self
                    .detect(text, word.clone())
                    .or_else(|| self.detect(text, unescaped(text, &word)?));
                at = found.as_ref().map_or(word.end, |(range, _)| range.end.max(word.end));
                secrets.extend(found);
            } else {
                at += 1;
            }
        }
        self.find_custom(text, unmasked..text.len(), &mut secrets);
        secrets.sort_by_key(|(range, _)| range.start);
        secrets
    }

    #[inline]
    fn detect(&self, text: &str, word: Range<usize>) -> Option<(Range<usize>, &str)> {
        if is_prose(text.as_bytes(), &word) {
            return None;
        }
        self.detectors.iter().find_map(|(rule, detect)| {
            let range = detect(text, word.clone())?;
            let secret = text.get(range.clone())?;
            let is_hidden = secret.is_empty() || secret.starts_with('…') || mask_length(&text[range.start..]).is_some();
            (!is_hidden).then(|| (range, rule.name()))
        })
    }

    fn find_custom<'a>(&'a self, text: &str, part: Range<usize>, secrets: &mut Vec<(Range<usize>, &'a str)>) {
        let haystack = &text[part.clone()];
        for rule in self.custom.iter().filter(|rule| rule.pattern.0.is_match(haystack)) {
            let found = rule
                .pattern
                .0
                .captures_iter(haystack)
                .filter_map(|all| all.name("secret").or(all.get(0)));
            let found = found.filter(|found| !found.is_empty());
            secrets.extend(found.map(|found| (part.start + found.start()..part.start + found.end(), &*rule.name)));
        }
    }
}

/// A short word that a space and another word follow, as most are. Only a scheme or a card starts a secret that way.
#[inline]
fn is_prose(text: &[u8], word: &Range<usize>) -> bool {
    word.len() < 10
        && (word.len() < 4 || !matches!(text[word.start], b'b' | b'B' | b'2'..=b'6'))
        && text[word.start] != b'-'
        && matches!(text[word.end..], [b' ', next, ..] if is_word(next))
}

/// The length of the mask that `text` starts with. In a code it is in upper case.
pub(super) fn mask_length(text: &str) -> Option<usize> {
    let (prefix, rest) = text.as_bytes().split_at_checked(MASK_PREFIX.len())?;
    if !prefix.eq_ignore_ascii_case(MASK_PREFIX.as_bytes()) {
        return None;
    }
    let length = rest.iter().take(RULE_NAME_BYTES_MAX + 1).position(|&b| b == b']')?;
    is_rule_name(&rest[..length]).then_some(MASK_PREFIX.len() + length + 1)
}

/// `word` without the end of an escape that runs into it: `\n`, `%3D`, `\u0022` or a colour's `[32m`.
fn unescaped(text: &str, word: &Range<usize>) -> Option<Range<usize>> {
    let skipped = match (text.as_bytes()[..word.start].last()?, text[word.clone()].as_bytes()) {
        (b'\\', [b'n' | b'r' | b't', _, ..]) => 1,
        (b'\\', [b'u', _, _, _, _, _, ..]) => 5,
        (b'%', [_, _, _, ..]) => 2,
        (b'[' | b';', [b'0'..=b'9', b'0'..=b'9', b'm', _, ..]) => 3,
        _ => return None,
    };
    Some(word.start + skipped..word.end)
}

fn is_rule_name(name: &[u8]) -> bool {
    (1..=RULE_NAME_BYTES_MAX).contains(&name.len()) && name.iter().copied().all(is_word)
}
