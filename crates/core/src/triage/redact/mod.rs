//! Masks secrets, in one pass that allocates nothing unless it finds one.
//!
//! `formats`, `personal` and `urls` know the secrets that show by their shape. `pairs` knows those that show by their
//! name: it asks `names` what a name tells, `notation` where its value is, and `verdict` whether that is a secret.
//! `suspects` skips the words in which none of them could find one.

mod commands;
mod cues;
mod distant;
mod ends;
mod formats;
mod looks;
mod names;
mod notation;
mod pairs;
mod personal;
mod scan;
mod suspects;
#[cfg(test)]
mod tests;
mod urls;
mod verdict;

use std::borrow::Cow;
use std::ops::Range;

use self::cues::Cues;
use self::suspects::Suspects;
use super::{
    error::SettingsError,
    mask::{MASK_PREFIX, RULE_NAME_BYTES_MAX, is_hidden, is_rule_name, mask_length},
    settings::{RedactionRule, RedactionSettings, SecretSettings},
};
use crate::model::controls;

/// A mask can uncover a neighbour, as when a card number runs into a key.
const PASSES_MAX: usize = 4;
/// How many of a text's secrets are looked for a second time. Each costs a search of the text.
const REPEATED_SECRETS_MAX: usize = 8;

/// Given a text and one word of it, finds a secret that starts there or that the word introduces.
type Detector = fn(&str, Range<usize>) -> Option<Range<usize>>;

/// Each detector, with its rule and the cues of which a word must have one.
const DETECTORS: [(RedactionRule, Cues, Detector); 16] = [
    (
        RedactionRule::PrivateKey,
        cues::DASHES | cues::LONG,
        formats::private_key,
    ),
    (RedactionRule::Jwt, cues::BEFORE_DOT, formats::jwt),
    (RedactionRule::ApiKey, cues::LONG | cues::BEFORE_DOT, formats::api_key),
    (RedactionRule::ApiKey, cues::BEFORE_COLON, urls::bot_token),
    (
        RedactionRule::ApiKey,
        cues::BEFORE_SLASH | cues::BEFORE_DOT,
        urls::path_secret,
    ),
    (RedactionRule::PasswordHash, cues::IN_HASH, formats::password_hash),
    (RedactionRule::Bearer, cues::SCHEME, pairs::bearer),
    (RedactionRule::Basic, cues::SCHEME, pairs::basic),
    (RedactionRule::UrlPassword, cues::BEFORE_COLON, urls::url_password),
    (RedactionRule::KeyValue, cues::NAME, pairs::key_value),
    (RedactionRule::KeyValue, cues::DASHES, commands::password),
    (RedactionRule::KeyValue, cues::BEFORE_STRING, distant::duplicate_entry),
    (RedactionRule::Email, cues::IN_ADDRESS, personal::email),
    (RedactionRule::Phone, cues::DIGIT_FIRST, personal::phone),
    (RedactionRule::Card, cues::DIGIT_FIRST, personal::card),
    (RedactionRule::Iban, cues::COUNTRY, personal::iban),
];

#[derive(Debug, Default)]
pub(super) struct Redactor {
    detectors: Vec<(RedactionRule, Cues, Detector)>,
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
            detectors: DETECTORS.into_iter().filter(|&(rule, ..)| is_on(rule)).collect(),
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
        let is_secret =
            self.masks_attributes && !value.is_empty() && names::is_secret_attribute(name) && !looks::is_literal(value);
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
        let mut secrets = Some(self.secrets(text)).filter(|secrets| !secrets.is_empty())?;
        add_repeats(text, &mut secrets);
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
        let mut suspects = Suspects::new(text);
        self.secrets_among(text, |at| suspects.first_from(at))
    }

    /// The same, given what finds the next word to look at from a place in `text`.
    fn secrets_among(
        &self,
        text: &str,
        mut word_from: impl FnMut(usize) -> Option<Range<usize>>,
    ) -> Vec<(Range<usize>, &str)> {
        let mut secrets = Vec::new();
        let mut at = 0;
        let mut unmasked = 0;
        while let Some(word) = word_from(at) {
            if text.as_bytes()[at..word.start].ends_with(b"[")
                && let bracket = word.start - 1
                && let Some(length) = mask_length(&text[bracket..])
            {
                self.find_custom(text, unmasked..bracket, &mut secrets);
                at = bracket + length;
                unmasked = at;
            } else {
                let found = self
                    .detect(text, word.clone())
                    .or_else(|| self.detect(text, unescaped(text, &word)?));
                at = found.as_ref().map_or(word.end, |(range, _)| range.end.max(word.end));
                secrets.extend(found);
            }
        }
        self.find_custom(text, unmasked..text.len(), &mut secrets);
        secrets.sort_by_key(|(range, _)| range.start);
        secrets
    }

    #[inline]
    fn detect(&self, text: &str, word: Range<usize>) -> Option<(Range<usize>, &str)> {
        let cues = cues::of(text, &word);
        if cues == 0 {
            return None;
        }
        let mut cued = self.detectors.iter().filter(|(_, wanted, _)| cues & wanted != 0);
        cued.find_map(|(rule, _, detect)| {
            let range = detect(text, word.clone())?;
            let secret = text.get(range.clone())?;
            (!secret.is_empty() && !is_hidden(&text[range.start..])).then(|| (range, rule.name()))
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

/// A secret that shows by its name in one place is a secret wherever else the text repeats it.
fn add_repeats(text: &str, secrets: &mut Vec<(Range<usize>, &str)>) {
    for index in 0..secrets.len().min(REPEATED_SECRETS_MAX) {
        let (range, rule) = secrets[index].clone();
        let secret = &text[range.clone()];
        // A weak password may also be the name of the user, the host or the database.
        let is_distinct = secret.contains(char::is_uppercase) || secret.len() >= 16;
        if is_distinct && looks::is_random(secret, 8) {
            let repeats = memchr::memmem::find_iter(text.as_bytes(), secret)
                .filter(|&at| at != range.start && !text[at + secret.len()..].starts_with(char::is_alphanumeric));
            secrets.extend(repeats.map(|at| (at..at + secret.len(), rule)));
        }
    }
    secrets.sort_by_key(|(range, _)| range.start);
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
