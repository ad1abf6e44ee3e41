//! The line that an event logged, which may come as a template and its values.

use std::{borrow::Cow, collections::BTreeMap, sync::LazyLock};

use regex::{Captures, Regex};

use super::fields::{object, string};
use crate::ingest::json_value::{Json, Object};

/// Past this many bytes of values the placeholders stay, since a template may name one long value many times.
const VALUES_BYTES_MAX: usize = 1 << 20;

/// `%s`, `%-8.2f`, `%(name)s` and `%2$s`.
const PRINTF: &str = r"(?x) %% | %
    (?: \( (?<name> [^()]+ ) \) | (?<place> [1-9][0-9]* ) \$ )?
    [-+\#0]* [0-9]* (?: \. (?<decimals> [0-9] ) [0-9]* )? (?: ll? | z )? (?<conversion> [sdifrvqwxXoOeEgGucabj@] )";
/// `{}`, `{0}`, `{name}`, `{@Name}` and `{0:N2}`.
const BRACES: &str = r"\{\{|\}\}|\{[@$]?(?<name>[\w.]*)(?:[!:,][^{}]*)?\}";

static STYLES: LazyLock<[Regex; 2]> =
    LazyLock::new(|| [PRINTF, BRACES].map(|style| Regex::new(style).expect("the pattern is valid")));

/// Either may be empty.
#[derive(Default)]
pub(super) struct Logged<'a> {
    pub(super) line: Cow<'a, str>,
    /// Only if it differs from the line.
    pub(super) template: Cow<'a, str>,
}

impl<'a> Logged<'a> {
    pub(super) fn of(event: &Object<'a>) -> Self {
        let names = ["logentry", "sentry.interfaces.message", "message"];
        let Some(entry) = names.into_iter().find_map(|name| object(event, name)) else {
            return Self::new(string(event, "message"), "".into());
        };
        let template = string(&entry, "message");
        let formatted = string(&entry, "formatted");
        let line = match entry.get("params") {
            _ if !formatted.is_empty() && formatted != template => formatted,
            _ if template.is_empty() => string(event, "message"),
            Some(params) => fill(&template, params).into(),
            None => template.clone(),
        };
        Self::new(line, template)
    }

    pub(super) fn new(line: Cow<'a, str>, template: Cow<'a, str>) -> Self {
        let template = if template == line { "".into() } else { template };
        Self { line, template }
    }

    /// The template, unless it has no words of its own. `%s: %s` would make one group of everything.
    pub(super) fn telling_template(&self) -> Option<&str> {
        let [printf, braces] = &*STYLES;
        let rest = printf.replace_all(&self.template, "");
        let has_words = braces.replace_all(&rest, "").contains(char::is_alphabetic);
        has_words.then_some(&*self.template)
    }
}

/// Puts `params`, a list or a map, into the template, in the style that places more of them.
fn fill(template: &str, params: Json<'_>) -> String {
    let [printf, braces] = STYLES.each_ref().map(|style| {
        let mut values = Values::new(params);
        let line = style.replace_all(template, |placeholder: &Captures<'_>| values.text_for(placeholder));
        (values.placed, line)
    });
    match (printf, braces) {
        ((0, _), (0, _)) => template.into(),
        ((by_printf, line), (by_braces, _)) if by_printf >= by_braces => line.into(),
        (_, (_, line)) => line.into(),
    }
}

/// The values of one template, as they are being placed.
struct Values<'a> {
    listed: Vec<Json<'a>>,
    named: BTreeMap<Cow<'a, str>, Json<'a>>,
    placed: usize,
    placed_bytes: usize,
}

impl<'a> Values<'a> {
    fn new(params: Json<'a>) -> Self {
        let mut named = BTreeMap::new();
        if let Some(Object { members, nulls }) = params.object() {
            named.extend(members);
            named.extend(nulls.into_iter().filter_map(|name| Some((name, Json::parse("null")?))));
        }
        Self {
            listed: params.elements(),
            named,
            placed: 0,
            placed_bytes: 0,
        }
    }

    /// A placeholder without a value stays as it is.
    fn text_for(&mut self, placeholder: &Captures<'_>) -> String {
        let whole = &placeholder[0];
        if matches!(whole, "%%" | "{{" | "}}") {
            return whole[..1].into();
        }
        let part = |name| placeholder.name(name).map_or("", |part| part.as_str());
        let value = self.find(part("name"), part("place"));
        let Some(value) = value.filter(|_| self.placed_bytes < VALUES_BYTES_MAX) else {
            return whole.into();
        };
        let text = match (
            part("conversion"),
            part("decimals").parse(),
            value.source().parse::<f64>(),
        ) {
            ("f", Ok(decimals), Ok(number)) => format!("{number:.decimals$}"),
            _ => value.string().unwrap_or(value.source().into()).into(),
        };
        self.placed += 1;
        self.placed_bytes += text.len();
        text
    }

    fn find(&self, name: &str, place_from_one: &str) -> Option<Json<'a>> {
        if !name.is_empty() && !self.named.is_empty() {
            return self.named.get(name).copied();
        }
        // .NET names its placeholders, and lists their values in order.
        let place = place_from_one.parse().map(|place: usize| place - 1);
        let index = place.or(name.parse()).unwrap_or(self.placed);
        self.listed.get(index).copied()
    }
}
