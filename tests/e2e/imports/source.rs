//! Reads which module of a crate imports which. An import is a `use`, or a path in code or in a macro's arguments.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use proc_macro2::{TokenStream, TokenTree};
use syn::{
    Attribute, Item, UseTree,
    visit::{self, Visit},
};

/// A module's path from the crate's root, such as `["lanes", "hub"]`. The root's is empty.
pub(super) type Module = Vec<String>;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Import {
    /// Relative to the crate's `src`.
    pub file: PathBuf,
    /// The path as the file spells it.
    pub text: String,
    pub from: Module,
    pub to: Module,
}

/// A crate without its test-only code.
#[derive(Default)]
pub(super) struct Crate {
    pub modules: BTreeSet<Module>,
    pub imports: BTreeSet<Import>,
}

impl Crate {
    pub(super) fn read(src: &Path) -> Self {
        let root = parse(&src.join("lib.rs"));
        let mut reader = Reader {
            src,
            file: "lib.rs".into(),
            module: Module::new(),
            modules: BTreeSet::new(),
            paths: Vec::new(),
        };
        reader.visit_file(&root);

        let mut imports = BTreeSet::new();
        for path in &reader.paths {
            let Some(absolute) = path.absolute(&reader.modules) else {
                continue;
            };
            if matches!(&absolute[..], [name] if is_constant_or_alias(&root, name)) {
                continue;
            }
            // What follows the last module is an item. A re-export counts as an item of the module that makes it.
            let mut to = absolute;
            while !to.is_empty() && !reader.modules.contains(&to) {
                to.pop();
            }
            if to != path.module {
                imports.insert(Import {
                    file: path.file.clone(),
                    text: path.segments.join("::"),
                    from: path.module.clone(),
                    to,
                });
            }
        }
        Self {
            modules: reader.modules,
            imports,
        }
    }
}

fn parse(file: &Path) -> syn::File {
    let text = fs::read_to_string(file).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
    syn::parse_file(&text).unwrap_or_else(|error| panic!("{}: {error}", file.display()))
}

/// Any module may use a constant or a type alias of the crate's root, such as the version.
fn is_constant_or_alias(root: &syn::File, name: &str) -> bool {
    root.items.iter().any(|item| match item {
        Item::Const(constant) => constant.ident == name,
        Item::Type(alias) => alias.ident == name,
        _ => false,
    })
}

fn is_test_only(attributes: &[Attribute]) -> bool {
    attributes.iter().any(|attribute| {
        attribute.path().is_ident("cfg") && attribute.parse_args::<syn::Ident>().is_ok_and(|name| name == "test")
    })
}

/// A path, and where it was written.
struct WrittenPath {
    file: PathBuf,
    module: Module,
    segments: Vec<String>,
}

impl WrittenPath {
    /// The path from the crate's root. `None` if it starts with another crate, or with a name that a `use` brought in.
    fn absolute(&self, modules: &BTreeSet<Module>) -> Option<Vec<String>> {
        let first = self.segments.first()?;
        let child = [&self.module[..], std::slice::from_ref(first)].concat();
        if !["crate", "self", "super"].contains(&first.as_str()) && !modules.contains(&child) {
            return None;
        }
        let mut absolute = self.module.clone();
        for segment in &self.segments {
            match segment.as_str() {
                "crate" => absolute.clear(),
                "super" => {
                    absolute.pop();
                }
                "self" => {}
                name => absolute.push(name.into()),
            }
        }
        Some(absolute)
    }
}

/// Walks the modules of a crate, and collects their paths.
struct Reader<'a> {
    src: &'a Path,
    file: PathBuf,
    module: Module,
    modules: BTreeSet<Module>,
    paths: Vec<WrittenPath>,
}

impl Reader<'_> {
    fn note(&mut self, segments: Vec<String>) {
        self.paths.push(WrittenPath {
            file: self.file.clone(),
            module: self.module.clone(),
            segments,
        });
    }

    /// A single name in code is a variable or an item at hand, even if a module is called the same.
    fn note_if_qualified(&mut self, segments: Vec<String>) {
        if segments.len() > 1 {
            self.note(segments);
        }
    }

    fn read_use(&mut self, tree: &UseTree, prefix: &[String]) {
        let with = |name: String| [prefix, &[name]].concat();
        match tree {
            UseTree::Path(path) => self.read_use(&path.tree, &with(path.ident.to_string())),
            UseTree::Name(name) => self.note(with(name.ident.to_string())),
            UseTree::Rename(rename) => self.note(with(rename.ident.to_string())),
            UseTree::Glob(_) => self.note(with("*".into())),
            UseTree::Group(group) => {
                for tree in &group.items {
                    self.read_use(tree, prefix);
                }
            }
        }
    }

    /// The parser leaves a macro's arguments as tokens, so this looks for names that are joined by `::`.
    fn read_tokens(&mut self, tokens: TokenStream) {
        let mut segments = Vec::new();
        let mut colons = 0;
        for token in tokens {
            if matches!(&token, TokenTree::Punct(punct) if punct.as_char() == ':') {
                colons += 1;
                continue;
            }
            if colons != 2 {
                self.note_if_qualified(std::mem::take(&mut segments));
            }
            colons = 0;
            match token {
                TokenTree::Ident(name) => segments.push(name.to_string()),
                TokenTree::Group(group) => self.read_tokens(group.stream()),
                TokenTree::Punct(_) | TokenTree::Literal(_) => {}
            }
        }
        self.note_if_qualified(segments);
    }

    fn read_module_file(&mut self) {
        let directory: PathBuf = self.module.iter().collect();
        let mut file = directory.with_extension("rs");
        if !self.src.join(&file).exists() {
            file = directory.join("mod.rs");
        }
        let parsed = parse(&self.src.join(&file));
        let parent_file = std::mem::replace(&mut self.file, file);
        self.visit_file(&parsed);
        self.file = parent_file;
    }
}

impl Visit<'_> for Reader<'_> {
    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        if is_test_only(&item.attrs) {
            return;
        }
        self.module.push(item.ident.to_string());
        self.modules.insert(self.module.clone());
        match item.content {
            Some(_) => visit::visit_item_mod(self, item),
            None => self.read_module_file(),
        }
        self.module.pop();
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        if !is_test_only(&item.attrs) {
            self.read_use(&item.tree, &[]);
        }
    }

    fn visit_item_fn(&mut self, item: &syn::ItemFn) {
        if !is_test_only(&item.attrs) {
            visit::visit_item_fn(self, item);
        }
    }

    fn visit_item_impl(&mut self, item: &syn::ItemImpl) {
        if !is_test_only(&item.attrs) {
            visit::visit_item_impl(self, item);
        }
    }

    fn visit_impl_item_fn(&mut self, item: &syn::ImplItemFn) {
        if !is_test_only(&item.attrs) {
            visit::visit_impl_item_fn(self, item);
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.note_if_qualified(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    fn visit_token_stream(&mut self, tokens: &TokenStream) {
        self.read_tokens(tokens.clone());
    }

    /// The path in `pub(in crate::engine)` imports nothing.
    fn visit_visibility(&mut self, _visibility: &syn::Visibility) {}
}
