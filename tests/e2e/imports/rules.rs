//! The two rules for imports. Each returns a line for every breach.

use std::collections::{BTreeMap, BTreeSet};

use super::source::{Crate, Import, Module};

/// A crate's top-level modules, from the highest layer to the lowest.
pub(super) type Layers<'a> = &'a [&'a [&'a str]];

/// A module imports only from its own layer and those below.
pub(super) fn upward_imports(source: &Crate, layers: Layers) -> Vec<String> {
    let layer_of = |module: &Module| {
        let top = module.first()?;
        layers.iter().position(|layer| layer.contains(&top.as_str()))
    };
    let mut breaches = Vec::new();
    for module in &source.modules {
        if module.len() == 1 && layer_of(module).is_none() {
            breaches.push(format!("the module `{}` has no layer", module[0]));
        }
    }
    for import in &source.imports {
        if let (Some(from), Some(to)) = (layer_of(&import.from), layer_of(&import.to))
            && to < from
        {
            breaches.push(format!(
                "{}, but `{}` is above `{}`",
                describe(import),
                import.to[0],
                import.from[0]
            ));
        }
    }
    breaches
}

/// No module imports itself by way of others.
///
/// Among siblings, each stands for all that is inside it. A parent's own file takes part beside its children,
/// so a child may import its parent only if the parent does not import that child.
pub(super) fn cycles(source: &Crate) -> Vec<String> {
    let mut graph = Graph::new();
    for import in &source.imports {
        let (from, to) = ends(import);
        graph.entry(from).or_default().insert(to);
    }
    let mut breaches = Vec::new();
    for import in &source.imports {
        let (from, to) = ends(import);
        if reaches(&graph, to, from) {
            breaches.push(format!(
                "{}, but `{}` leads back to `{}`",
                describe(import),
                name(to.module),
                name(from.module)
            ));
        }
    }
    breaches
}

/// A module as one of a family: the parent, or one of its children.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Member<'a> {
    parent: &'a [String],
    module: &'a [String],
}

type Graph<'a> = BTreeMap<Member<'a>, BTreeSet<Member<'a>>>;

/// Both ends of an import, in the smallest family that holds both.
fn ends(import: &Import) -> (Member<'_>, Member<'_>) {
    let shared = import
        .from
        .iter()
        .zip(&import.to)
        .take_while(|(from, to)| from == to)
        .count();
    (member(&import.from, shared), member(&import.to, shared))
}

fn member(module: &[String], parent_depth: usize) -> Member<'_> {
    Member {
        parent: &module[..parent_depth],
        module: &module[..module.len().min(parent_depth + 1)],
    }
}

fn reaches<'a>(graph: &Graph<'a>, start: Member<'a>, goal: Member<'a>) -> bool {
    let mut seen = BTreeSet::new();
    let mut waiting = vec![start];
    while let Some(member) = waiting.pop() {
        if seen.insert(member) {
            waiting.extend(graph.get(&member).into_iter().flatten());
        }
    }
    seen.contains(&goal)
}

fn name(module: &[String]) -> String {
    if module.is_empty() {
        "crate".into()
    } else {
        module.join("::")
    }
}

fn describe(import: &Import) -> String {
    format!("{} imports `{}`", import.file.display(), import.text)
}
