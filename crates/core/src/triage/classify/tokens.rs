//! Reduces text to the words that may count as evidence.
//!
//! Paths, hosts, field names and quoted names become placeholders. An identifier is split into its
//! words, but a phrase may use only some of them if it names an error: `SocketTimeoutException` is a
//! timeout, and `TimeoutPolicy` is not.

use super::chunk::{Chunk, next_chunk};
use super::numbered::{self, Code, List};
use super::rules::Rules;
use super::token::{BREAK, OTHER, Token, Word};
use super::{products, status, token::END_BYTES_MAX};
use crate::triage::plain;
use crate::triage::words::{among, ends_with};

/// Fields whose value says what went wrong.
const ERROR_FIELDS: &str = "code type reason status error err errno kind name message msg detail details title exc \
    exception sqlstate errorcode error_code errortype error_type exc_type __type codename finish_reason finishreason \
    stop_reason blockreason block_reason statustext cause desc description";
const NAME_WORDS_MAX: usize = 12;
/// How many different codes of one text count.
const CODES_MAX: usize = 32;

pub(super) struct Tokens {
    pub(super) list: Vec<Token>,
    /// Numbered codes, which wait until it is known whose they are.
    codes: Vec<Code>,
    /// Class names without their `Exception` or `Error`, which wait so as to break no phrase.
    stems: Vec<Word>,
    rules: &'static Rules,
}

impl Tokens {
    pub(super) fn new(rules: &'static Rules) -> Self {
        Self {
            list: Vec::with_capacity(64),
            codes: Vec::new(),
            stems: Vec::new(),
            rules,
        }
    }

    pub(super) fn push_status(&mut self, status: u32) {
        if (400..600).contains(&status) {
            self.push_mark(&format!("#{status}"));
        }
    }

    /// Adds a fact about the text as a sentence of its own.
    pub(super) fn push_mark(&mut self, mark: &str) {
        self.push_word(mark);
        self.push(BREAK);
    }

    /// Adds a field that is known to name the error. Some producers put a status there.
    pub(super) fn push_name(&mut self, name: &str) {
        if let Ok(status) = name.trim_start_matches("HTTP").trim_start_matches(['_', '-']).parse() {
            self.push_status(status);
        } else if name.eq_ignore_ascii_case("forbidden") {
            self.push_status(403);
        }
        if name.starts_with(|c: char| c.is_ascii_digit() || c == '-') {
            self.keep(numbered::known(self.rules, &name.to_ascii_lowercase(), List::OfProduct));
        }
        if !(name.contains('.') && self.push_dotted_code(name)) {
            self.push_identifier(name.rsplit(['.', ':']).next().unwrap_or(name), true);
        }
        self.push(BREAK);
    }

    pub(super) fn push_line(&mut self, line: &str) {
        let mut earlier = "";
        let mut previous = "";
        let mut rest = line;
        while let Some(chunk) = next_chunk(rest) {
            let gap = chunk.gap.as_bytes();
            if gap
                .windows(2)
                .any(|pair| matches!(pair, b". " | b"; " | b"\"," | b"}," | b"! "))
            {
                self.push(BREAK);
            }
            self.keep(numbered::find(self.rules, earlier, previous, chunk));
            if status::is_status(earlier, previous, chunk) {
                self.push_word(&format!("#{}", chunk.text));
            } else {
                self.push_chunk(previous, chunk);
            }
            earlier = previous;
            previous = chunk.text;
            rest = chunk.after;
        }
        self.push(BREAK);
    }

    /// Adds the codes that were found in `texts`, each as a sentence of its own. A numbered one comes after
    /// `#code`, and again after the mark of each list that it may be from.
    pub(super) fn push_codes(&mut self, texts: &[&str]) {
        for stem in std::mem::take(&mut self.stems) {
            self.push(stem);
            self.push(BREAK);
        }
        // Looking for products reads all of a long trace, so it is done only for a code that may be theirs.
        let needs_products = self.codes.iter().any(|code| code.list != List::Unknown);
        let mut named = Vec::new();
        for text in texts.iter().filter(|text| needs_products && !text.is_empty()) {
            products::add_named(&plain::ends(text, END_BYTES_MAX), &mut named);
        }
        for code in std::mem::take(&mut self.codes) {
            let (own, products) = match code.list {
                List::Marked(mark) => (Some(mark), named.as_slice()),
                List::OfProduct => (None, named.as_slice()),
                List::Unknown => (None, [].as_slice()),
            };
            for mark in ["#code"].iter().chain(products).chain(&own) {
                self.push_word(mark);
                self.push(code.word);
                self.push(BREAK);
            }
        }
    }

    fn keep(&mut self, code: Option<Code>) {
        if let Some(code) = code
            && self.codes.len() < CODES_MAX
            && !self.codes.contains(&code)
        {
            self.codes.push(code);
        }
    }

    /// `NotCoordinatorException` is also the code `NOT_COORDINATOR`. A stem of one word is no code.
    fn keep_stem(&mut self, name: &str) {
        if let Some(stem) = name.strip_suffix("Exception").or_else(|| name.strip_suffix("Error"))
            && let word = self.rules.word(stem)
            && word != OTHER
            && parts(stem).nth(1).is_some()
        {
            self.stems.push(word);
        }
    }

    fn push_chunk(&mut self, previous: &str, Chunk { text, gap, after }: Chunk<'_>) {
        let quotes = ['"', '\'', '`'];
        // Most are plain words, to which none of the rest applies.
        if text.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit())
            && !matches!(after.as_bytes(), [b'"' | b'\'' | b'`' | b'=' | b':', ..])
        {
            return self.push(self.rules.spelled(text.as_bytes()));
        }
        // A quota's id, such as `RequestsPerMinutePerProject`, is all that tells its period.
        if let Some(period) = period(text).filter(|_| !after.trim_start_matches(quotes).starts_with([':', '='])) {
            return ["per", period].into_iter().for_each(|word| self.push_word(word));
        }
        // PHP's namespaces look like Windows paths.
        let text = if text.ends_with("Exception") {
            text.rsplit('\\').next().unwrap_or(text)
        } else {
            text
        };
        if text.contains(['/', '\\', '@', '[']) {
            return self.push_place(text);
        }
        let name = text.rsplit(['.', '$']).next().unwrap_or(text);
        if name.len() < text.len() && self.push_dotted_code(text) {
            return;
        }
        let capital = name.starts_with(|c: char| c.is_ascii_uppercase());
        let quoted = gap.ends_with(quotes) && after.starts_with(quotes);
        let is_field = (after.starts_with('=') && !after.starts_with("=="))
            || (quoted && after[1..].starts_with([':', '=']))
            || (previous.is_empty() && !capital && is_literal(after));
        if (name.len() < text.len() && !capital) || (is_field && !among!(name, ERROR_FIELDS)) {
            return self.push(OTHER);
        }
        let is_value = gap.contains([':', '=', '(']) && among!(previous, ERROR_FIELDS);
        let is_simple = !name
            .bytes()
            .skip(1)
            .any(|b| b.is_ascii_uppercase() || matches!(b, b'_' | b'-'));
        if is_simple {
            return if quoted && !is_value && !is_field {
                self.push(OTHER)
            } else {
                self.push_word(name)
            };
        }
        // `column "quota_exceeded"` and `KeyError: 'TOKEN_EXPIRED'` name things, and report nothing.
        if quoted
            && !is_field
            && (previous == "KeyError" || (gap.len() == 2 && gap.starts_with(' ') && !among!(previous, ERROR_FIELDS)))
        {
            return self.push(OTHER);
        }
        let is_constant = !quoted && !name.bytes().any(|b| b.is_ascii_lowercase());
        let is_class = capital
            && ["Error", "Exception", "Fault"]
                .iter()
                .any(|suffix| name.ends_with(suffix));
        let is_code = is_value && !previous.eq_ignore_ascii_case("name") && !name.contains('-');
        self.push_identifier(name, is_code || is_constant || is_class);
    }

    fn push_place(&mut self, text: &str) {
        match text.split_once('/') {
            _ if text.contains("://") => self.push_word("#url"),
            Some(("i" | "I", "o" | "O")) => self.push_word("io"),
            Some((what, period)) if among!(period, "s sec second min minute hour day month") => {
                [what, "per", period].into_iter().for_each(|word| self.push_word(word));
            }
            Some(("models", _)) => self.push_word("model"),
            _ if text.starts_with(['/', '\\']) || text.contains('\\') => self.push_word("#path"),
            // Firebase's codes look like paths: `auth/wrong-password`.
            _ => self.push_word(text),
        }
    }

    /// Adds a dotted code such as `Throttling.User` as one word, if a rule names it.
    fn push_dotted_code(&mut self, text: &str) -> bool {
        let word = self.rules.word(text);
        if word != OTHER {
            self.push(word);
        }
        word != OTHER
    }

    fn push_identifier(&mut self, name: &str, in_error_name: bool) {
        let whole = self.rules.word(name);
        if whole != OTHER || parts(name).nth(NAME_WORDS_MAX).is_some() {
            return self.push(whole);
        }
        if in_error_name {
            self.keep_stem(name);
        }
        let mut parts = parts(name).peekable();
        let mut is_first = true;
        while let Some(part) = parts.next() {
            let ends = |next: &&str| in_error_name && (ends_with(next, "error") || ends_with(next, "exception"));
            let is_last = parts.peek().is_none_or(ends);
            self.list.push(Token {
                word: self.rules.word(part),
                is_first,
                is_last,
                in_error_name,
            });
            is_first = false;
        }
    }

    fn push_word(&mut self, word: &str) {
        self.push(self.rules.word(word));
    }

    fn push(&mut self, word: Word) {
        self.list.push(Token {
            word,
            is_first: true,
            is_last: true,
            in_error_name: false,
        });
    }
}

/// The word after `per` in an identifier.
fn period(text: &str) -> Option<&str> {
    if text.len() < "a_per_day".len() || !(text.contains("Per") || text.contains("per")) {
        return None;
    }
    let mut after_per = parts(text).skip_while(|part| !part.eq_ignore_ascii_case("per"));
    after_per.find(|part| among!(part, "second min minute hour day week month"))
}

/// Whether a colon and a plain value follow, as in a dump of an object's fields.
fn is_literal(after: &str) -> bool {
    let Some(value) = after.strip_prefix(": ") else {
        return false;
    };
    let value = value.trim_end_matches(',');
    value.bytes().all(|b| b.is_ascii_digit()) || matches!(value, "true" | "false" | "null" | "undefined")
}

/// The words of `snake_case`, `kebab-case`, `camelCase` and `HTTPStatus`.
fn parts(name: &str) -> impl Iterator<Item = &str> {
    name.split(['_', '-', ' ', '$']).flat_map(|mut rest| {
        std::iter::from_fn(move || {
            let bytes = rest.as_bytes();
            let starts_word = |at: &usize| {
                bytes[*at].is_ascii_uppercase()
                    && (!bytes[*at - 1].is_ascii_uppercase() || bytes.get(*at + 1).is_some_and(u8::is_ascii_lowercase))
            };
            let end = (1..bytes.len()).find(starts_word).unwrap_or(bytes.len());
            let part = &rest[..end];
            rest = &rest[end..];
            Some(part).filter(|part| !part.is_empty())
        })
    })
}
