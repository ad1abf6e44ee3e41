//! Compiles `rules.txt`, whose header gives the notation, `wording/` and `families/`, and finds their phrases.

use std::{cmp::Reverse, sync::LazyLock};

use foldhash::HashMap;

use super::token::{BREAK, OTHER, Token, Word};

/// The wording that any program may use, and then the documented codes of each family of programs.
/// A file may use the sets of those before it.
const FILES: &[&str] = &[
    include_str!("rules.txt"),
    include_str!("wording/network.txt"),
    include_str!("wording/system.txt"),
    include_str!("wording/auth.txt"),
    include_str!("wording/usage.txt"),
    include_str!("wording/model.txt"),
    include_str!("wording/context.txt"),
    include_str!("wording/application.txt"),
    include_str!("families/operating_systems.txt"),
    include_str!("families/networking.txt"),
    include_str!("families/sql_databases.txt"),
    include_str!("families/data_stores.txt"),
    include_str!("families/brokers.txt"),
    include_str!("families/clouds.txt"),
    include_str!("families/models.txt"),
    include_str!("families/services.txt"),
    include_str!("families/tools.txt"),
];

/// Compiled when the first untyped failure arrives.
pub(in crate::triage) static RULES: LazyLock<Rules> = LazyLock::new(|| Rules::parse(FILES));

/// Words that `~` may skip. With it bounded, matching is linear in the text.
const GAP_WORDS_MAX: usize = 4;
const HINT_RANK_MAX: u8 = 29;
/// From this rank on, a rule names a root cause, and no doubt holds it back.
pub(super) const ROOT_CAUSE_RANK_MIN: u8 = 70;
/// The section whose rules give no code, but keep mere wording from blocking anyone.
pub(in crate::triage) const DOUBT: &str = "doubt";

#[derive(Debug)]
pub(in crate::triage) struct Rule {
    pub(in crate::triage) code: &'static str,
    /// Its code is of tier A, or is with `rules.high_blocks`.
    pub(in crate::triage) blocks: bool,
    /// It blocks even without `rules.high_blocks`.
    pub(super) always_blocks: bool,
    pub(super) rank: u8,
    pub(super) source: &'static str,
    /// Phrases that must be somewhere in the text, besides the one that leads here.
    with: Vec<Phrase>,
    without: Vec<Phrase>,
    lead: Phrase,
}

impl Rule {
    pub(super) fn is_hint(&self) -> bool {
        self.rank <= HINT_RANK_MAX
    }
}

/// A rule, and the words of the text that it matched.
#[derive(Clone, Debug)]
pub(in crate::triage) struct Hit<'a> {
    pub(super) rule: &'a Rule,
    pub(super) words: Vec<Word>,
}

#[derive(Debug)]
struct Step {
    after_gap: bool,
    /// Any one will do. Sorted.
    words: Vec<Word>,
}

type Phrase = Box<[Step]>;

/// A rule, with enough about the second step of its leading phrase to pass most of them by unread.
#[derive(Clone, Debug)]
struct Start {
    rule: usize,
    /// The marks of the words that may come second. Every mark if nothing need follow.
    second: u128,
    after_gap: bool,
}

/// Unknown words and breaks are in every text, so they share their bit with no word of the rules.
fn mark(word: Word) -> u128 {
    if word <= BREAK { 1 } else { 2 << (word % 127) }
}

#[derive(Debug, Default)]
pub(in crate::triage) struct Rules {
    pub(in crate::triage) rules: Vec<Rule>,
    vocabulary: HashMap<Box<[u8]>, Word>,
    sets: HashMap<&'static str, Vec<Word>>,
    /// For each word, the rules that can start with it.
    starting: Vec<Vec<Start>>,
    /// Words that a phrase which blocks may not skip: "quota must not exceed" is no quota error.
    hedges: Vec<Word>,
}

impl Rules {
    fn parse(files: &[&'static str]) -> Self {
        let mut rules = Self {
            starting: vec![Vec::new(); 2],
            ..Self::default()
        };
        let mut code = "";
        let mut note = "";
        let lines = files.iter().flat_map(|file| file.lines());
        for line in lines.filter(|line| !line.starts_with('#')) {
            if let Some((name, after)) = line.strip_prefix('[').and_then(|line| line.split_once(']')) {
                code = name;
                note = after.trim();
            } else if let Some((name, words)) = line.split_once(" = ") {
                let words = rules.words(words);
                rules.sets.insert(name, words);
            } else if let Some((rank, sources)) = line.split_once(' ')
                && let Ok(rank) = rank.parse()
            {
                for source in sources.split(", ") {
                    rules.add(Rule {
                        code,
                        blocks: matches!(note, "blocks" | "may block"),
                        always_blocks: note == "blocks",
                        rank,
                        source,
                        with: Vec::new(),
                        without: Vec::new(),
                        lead: Phrase::default(),
                    });
                }
            }
        }
        rules.hedges = rules.words("$hedge");
        rules.rules.shrink_to_fit();
        rules.starting.iter_mut().for_each(Vec::shrink_to_fit);
        rules
    }

    fn add(&mut self, mut rule: Rule) {
        let mut parts = rule.source.split(" ! ");
        let mut wanted = parts.next().unwrap_or_default().split(" & ");
        rule.lead = self.phrase(wanted.next().unwrap_or_default());
        rule.with = wanted.map(|source| self.phrase(source)).collect();
        rule.without = parts.map(|source| self.phrase(source)).collect();
        let second = rule.lead.get(1);
        let start = Start {
            rule: self.rules.len(),
            second: second.map_or(u128::MAX, |step| {
                step.words.iter().fold(0, |marks, &word| marks | mark(word))
            }),
            after_gap: second.is_some_and(|step| step.after_gap),
        };
        for &word in rule.lead.first().into_iter().flat_map(|step| &step.words) {
            self.starting[usize::from(word)].push(start.clone());
        }
        self.rules.push(rule);
    }

    fn phrase(&mut self, source: &str) -> Phrase {
        let mut steps = Vec::new();
        let mut after_gap = false;
        for part in source.split_whitespace() {
            if part != "~" {
                steps.push(Step {
                    after_gap,
                    words: self.words(part),
                });
            }
            after_gap = part == "~";
        }
        steps.into()
    }

    fn words(&mut self, choices: &str) -> Vec<Word> {
        let mut words = Vec::new();
        for choice in choices.split('|') {
            if let Some(set) = self.sets.get(choice) {
                words.extend(set);
                continue;
            }
            debug_assert!(!choice.starts_with('$'), "rules.txt does not define {choice}");
            let spelling = choice.bytes().filter(|&b| b != b'_').collect();
            words.push(*self.vocabulary.entry(spelling).or_insert_with(|| {
                self.starting.push(Vec::new());
                Word::try_from(self.starting.len() - 1).unwrap_or(OTHER)
            }));
        }
        words.sort_unstable();
        words.dedup();
        words
    }

    /// The number of `text`, in any case and without the joints of an identifier.
    pub(super) fn word(&self, text: &str) -> Word {
        let mut spelling = [0; 48];
        let mut length = 0;
        for letter in text.bytes().filter(|b| !matches!(b, b'_' | b'-' | b'\'')) {
            let Some(slot) = spelling.get_mut(length) else {
                return OTHER;
            };
            *slot = letter.to_ascii_lowercase();
            length += 1;
        }
        self.spelled(&spelling[..length])
    }

    /// The number of a word that is in lower case and has no joints.
    pub(super) fn spelled(&self, spelling: &[u8]) -> Word {
        self.vocabulary.get(spelling).copied().unwrap_or(OTHER)
    }

    pub(super) fn spelling(&self, word: Word) -> Option<&str> {
        self.vocabulary
            .iter()
            .find(|&(_, &known)| known == word)
            .and_then(|(spelling, _)| str::from_utf8(spelling).ok())
    }

    /// Every word of the rules.
    pub(in crate::triage) fn spellings(&self) -> impl Iterator<Item = (&[u8], Word)> {
        self.vocabulary.iter().map(|(spelling, &word)| (&**spelling, word))
    }

    /// The words of each step of each phrase, after those that must come just before, if any must.
    pub(super) fn steps(&self) -> impl Iterator<Item = (Option<&[Word]>, &[Word])> {
        let rules = self.rules.iter();
        let phrases = rules.flat_map(|rule| rule.with.iter().chain(&rule.without).chain([&rule.lead]));
        phrases.flat_map(|phrase| {
            phrase.iter().enumerate().map(|(at, step)| {
                let before = phrase[..at].last().filter(|_| !step.after_gap);
                (before.map(|before| &before.words[..]), &step.words[..])
            })
        })
    }

    /// The rule of the highest rank. Among equals it is one that blocks nobody, and then the last.
    pub(super) fn best(&self, tokens: &[Token]) -> Option<Hit<'_>> {
        let mut leads = self.leads(tokens);
        leads.sort_unstable_by_key(|&(index, start, _)| {
            let rule = &self.rules[index];
            Reverse((rule.rank, !rule.blocks, start, index))
        });
        // Most rules are outranked before their company matters, so it is looked for only here.
        let mut is_in_text = vec![false; self.starting.len()];
        for token in tokens {
            is_in_text[usize::from(token.word)] = true;
        }
        let has = |phrase: &Phrase| {
            let is_possible = |step: &Step| step.words.iter().any(|&word| is_in_text[usize::from(word)]);
            phrase.iter().all(is_possible) && self.has(phrase, tokens)
        };
        let holds = |rule: &Rule| rule.with.iter().all(has) && !rule.without.iter().any(has);
        let mut leads = leads
            .iter()
            .map(|&(index, start, end)| (&self.rules[index], start..=end));
        let in_doubt = leads.clone().any(|(rule, _)| rule.code == DOUBT && holds(rule));
        let (rule, span) = leads.find(|(rule, _)| {
            let is_doubted = in_doubt && rule.blocks && rule.rank < ROOT_CAUSE_RANK_MIN;
            rule.code != DOUBT && !is_doubted && holds(rule)
        })?;
        Some(Hit {
            rule,
            words: tokens[span].iter().map(|token| token.word).collect(),
        })
    }

    /// Each rule whose leading phrase is among `tokens`, with the first and last token of its last match.
    fn leads(&self, tokens: &[Token]) -> Vec<(usize, usize, usize)> {
        let mut is_found = vec![false; self.rules.len()];
        let mut leads = Vec::new();
        // The marks of the next word, and of all the words up to the end of the sentence.
        let mut next = mark(BREAK);
        let mut ahead = next;
        for (at, token) in tokens.iter().enumerate().rev() {
            let starts = if token.may_start() { token.word } else { OTHER };
            for start in &self.starting[usize::from(starts)] {
                if start.second & if start.after_gap { ahead } else { next } == 0 || is_found[start.rule] {
                    continue;
                }
                let rule = &self.rules[start.rule];
                if let Some(end) = self.end(&rule.lead[1..], tokens, at, rule.blocks) {
                    is_found[start.rule] = true;
                    leads.push((start.rule, at, end));
                }
            }
            next = mark(token.word);
            ahead = if token.word == BREAK { next } else { ahead | next };
        }
        leads
    }

    fn has(&self, phrase: &[Step], tokens: &[Token]) -> bool {
        let Some((first, rest)) = phrase.split_first() else {
            return false;
        };
        tokens.iter().enumerate().any(|(at, token)| {
            token.may_start()
                && first.words.binary_search(&token.word).is_ok()
                && self.end(rest, tokens, at, false).is_some()
        })
    }

    /// Where `steps` end, if they follow the token at `at`. A phrase that blocks must reach the end of
    /// an error's name: `UnauthorizedFieldError` is not about credentials.
    fn end(&self, steps: &[Step], tokens: &[Token], at: usize, blocks: bool) -> Option<usize> {
        let may_end = tokens[at].is_last || (tokens[at].in_error_name && !blocks);
        let Some((step, rest)) = steps.split_first() else {
            return may_end.then_some(at);
        };
        let mut skipped = 0;
        for (next, token) in tokens.iter().enumerate().skip(at + 1) {
            let reachable = next == at + 1 || token.may_start();
            if reachable
                && step.words.binary_search(&token.word).is_ok()
                && let Some(end) = self.end(rest, tokens, next, blocks)
            {
                return Some(end);
            }
            skipped += usize::from(token.is_last);
            let is_hedge = blocks && self.hedges.contains(&token.word);
            if !step.after_gap || is_hedge || !may_end || token.word == BREAK || skipped > GAP_WORDS_MAX {
                break;
            }
        }
        None
    }
}
