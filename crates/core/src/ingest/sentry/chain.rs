//! An event's exceptions: the outermost, and its causes or the members of its group.

use std::{borrow::Cow, cell::OnceCell, collections::BTreeSet, fmt::Write};

use super::fields::{first_of, hash, object, string};
use crate::{
    ingest::json_value::{Json, Object},
    triage::{Evidence, Triage},
};

/// The exceptions that are read: the outermost, and those nearest the root.
const READ_MAX: usize = 100;
/// Those of them that are written out.
const WRITTEN_MAX: usize = 10;
/// The innermost frames of each.
const FRAMES_MAX: usize = 20;
/// The types whose only purpose is to hold other exceptions.
const GROUP_TYPES: [&str; 3] = ["ExceptionGroup", "AggregateError", "AggregateException"];
/// Signals that name the fault. `SIGABRT` does not, as it ends any uncaught exception.
const FAULT_SIGNALS: [&str; 4] = ["SIGSEGV", "SIGBUS", "SIGILL", "SIGFPE"];

/// Outermost first.
pub(super) struct Chain<'a>(Vec<Exception<'a>>);

pub(super) struct Exception<'a> {
    pub(super) kind: Cow<'a, str>,
    pub(super) value: Cow<'a, str>,
    fields: Object<'a>,
    /// Read once, since the frames are most of an event.
    stack: OnceCell<Vec<Json<'a>>>,
}

impl<'a> Chain<'a> {
    pub(super) fn of(event: &Object<'a>) -> Self {
        let given = event.get("exception").or(event.get("sentry.interfaces.exception"));
        let listed = given.and_then(|given| given.object()?.get("values")).or(given);
        let listed = listed.map(Json::elements).unwrap_or_default();
        // Sentry lists the outermost last.
        let Some((outermost, causes)) = listed.split_last() else {
            return Self(Vec::new());
        };
        let causes = causes.iter().take(READ_MAX - 1).rev();
        let all = [outermost].into_iter().chain(causes);
        Self(all.filter_map(|json| json.object().map(Exception::new)).collect())
    }

    pub(super) fn outermost(&self) -> Option<&Exception<'a>> {
        self.0.first()
    }

    /// The exception that a failure is named after: the outermost, or the member of a group whose members are alike.
    pub(super) fn main(&self) -> Option<&Exception<'a>> {
        let mut main = self.outermost()?;
        let mut rest = &self.0[1..];
        while main.is_group() {
            let mut members = rest.iter().enumerate().filter(|(_, member)| member.belongs_to(main));
            match members.next() {
                Some((place, first)) if members.all(|(_, other)| other.kind == first.kind) => {
                    main = first;
                    rest = &rest[place + 1..];
                }
                _ => break,
            }
        }
        Some(main)
    }

    pub(super) fn root_cause(&self) -> Option<&Exception<'a>> {
        self.0.last()
    }

    /// What the outermost exception that says anything says.
    pub(super) fn first_words(&self) -> &str {
        let mut values = self.0.iter().map(|exception| &*exception.value);
        values.find(|value| !value.trim().is_empty()).unwrap_or_default()
    }

    /// The chain in the layout of a Java or JavaScript trace, which the classifier knows.
    pub(super) fn trace(&self) -> String {
        let Some((outermost, causes)) = self.0.split_first() else {
            return String::new();
        };
        // Many equal members of a group must not crowd out one that differs.
        let mut seen = BTreeSet::new();
        let from_root = causes.iter().rev();
        let distinct = from_root.filter(|cause| seen.insert((&cause.kind, &cause.value)));
        let causes: Vec<_> = distinct.take(WRITTEN_MAX - 1).collect();
        let written = [outermost].into_iter().chain(causes.into_iter().rev());
        let written = written.map(Exception::trace).filter(|trace| !trace.is_empty());
        written.collect::<Vec<_>>().join("\nCaused by: ")
    }

    /// A hash of the shapes of all its exceptions, whatever their order and number. `None` if there is only one.
    pub(super) fn shape(&self, triage: &Triage) -> Option<String> {
        if self.0.len() < 2 {
            return None;
        }
        // A group's own words count its members, and so vary.
        let members = self.0.iter().filter(|exception| !exception.is_group());
        let shapes: BTreeSet<_> = members.map(|exception| exception.shape(triage)).collect();
        match shapes.len() {
            0 | 1 => shapes.into_iter().next(),
            _ => Some(hash(&String::from_iter(shapes))),
        }
    }
}

impl<'a> Exception<'a> {
    fn new(fields: Object<'a>) -> Self {
        Self {
            kind: string(&fields, "type"),
            value: string(&fields, "value"),
            fields,
            stack: OnceCell::new(),
        }
    }

    /// Innermost first.
    pub(super) fn frames(&self) -> impl Iterator<Item = Object<'a>> + use<'a> {
        innermost_first(self.stack.get_or_init(|| stack(&self.fields)).clone())
    }

    fn is_group(&self) -> bool {
        GROUP_TYPES.iter().any(|name| self.kind.ends_with(name))
    }

    /// An SDK that gives no ids lists only the group's own members.
    fn belongs_to(&self, group: &Self) -> bool {
        let id = |exception: &Self, name| object(&exception.fields, "mechanism").map(|fields| string(&fields, name));
        let parent = id(self, "parentid").filter(|parent| !parent.is_empty());
        parent.is_none() || parent == id(group, "exceptionid")
    }

    fn shape(&self, triage: &Triage) -> String {
        triage.fingerprint(&Evidence {
            error_type: &self.kind,
            message: &self.value,
            detail: &self.trace(),
            ..Evidence::default()
        })
    }

    fn trace(&self) -> String {
        let said = [&*self.kind, &*self.value];
        let said: Vec<_> = said.into_iter().filter(|part| !part.is_empty()).collect();
        let mut trace = said.join(": ");
        if let Some(signal) = self.fault_signal().filter(|signal| !trace.contains(&**signal)) {
            let _ = write!(trace, " ({signal})");
        }
        for frame in self.frames().take(FRAMES_MAX) {
            let function = string(&frame, "function");
            let file = first_of(&frame, &["filename", "abspath", "module", "package"]);
            let _ = write!(trace, "\n    at {function} ({file}:{})", string(&frame, "lineno"));
        }
        trace
    }

    fn fault_signal(&self) -> Option<Cow<'a, str>> {
        let meta = object(&object(&self.fields, "mechanism")?, "meta")?;
        Some(string(&object(&meta, "signal")?, "name")).filter(|name| FAULT_SIGNALS.contains(&&**name))
    }
}

/// The stack of an exception, a thread or an event, innermost first.
pub(super) fn frames<'a>(owner: &Object<'a>) -> impl Iterator<Item = Object<'a>> + use<'a> {
    innermost_first(stack(owner))
}

fn stack<'a>(owner: &Object<'a>) -> Vec<Json<'a>> {
    let frames = object(owner, "stacktrace").and_then(|stack| stack.get("frames"));
    frames.map(Json::elements).unwrap_or_default()
}

fn innermost_first(stack: Vec<Json<'_>>) -> impl Iterator<Item = Object<'_>> {
    stack.into_iter().rev().filter_map(Json::object)
}
