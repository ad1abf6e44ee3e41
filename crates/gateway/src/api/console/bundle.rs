//! Joins a script or a style sheet with all that it imports, so that it is served as one file.
//!
//! This is our own code because a bundler would add Node or a JavaScript compiler to the build. The files are not
//! served one by one because `/faultgate.js` was released as a single module, and not every browser can import CSS.
//!
//! It knows only what `web/` uses. Imports start a line, have relative paths and rename nothing, and no two scripts
//! share a top-level name. A style sheet that a script imports is named after its file.

use std::collections::HashSet;

/// Gives the text of a file by its path, such as `console/main.js`.
type Files<'a> = &'a dyn Fn(&str) -> Option<&'static str>;

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("web/{path} does not exist")]
pub(super) struct MissingFile {
    path: String,
}

/// The text of `entry`, after that of each file that it imports.
pub(super) fn bundle(entry: &str, files: Files<'_>) -> Result<String, MissingFile> {
    let mut bundle = Bundle {
        files,
        is_script: entry.ends_with(".js"),
        added: HashSet::new(),
        text: String::new(),
    };
    bundle.add(entry)?;
    Ok(bundle.text)
}

struct Bundle<'a> {
    files: Files<'a>,
    is_script: bool,
    added: HashSet<String>,
    text: String,
}

impl Bundle<'_> {
    fn add(&mut self, path: &str) -> Result<(), MissingFile> {
        if !self.added.insert(path.into()) {
            return Ok(());
        }
        let source = (self.files)(path).ok_or_else(|| MissingFile { path: path.into() })?;
        let (imports, body) = split_imports(source);
        for import in imports {
            self.add(&resolve(path, import))?;
        }
        let file_name = path.rsplit('/').next().unwrap_or(path);
        let text = match file_name.strip_suffix(".css") {
            Some(name) if self.is_script => {
                format!("const {name} = new CSSStyleSheet();\n{name}.replaceSync(String.raw`{body}`);\n")
            }
            _ => body,
        };
        self.text.push_str(&text);
        Ok(())
    }
}

/// The paths that a file imports, and its text without the imports and the word `export`.
fn split_imports(source: &str) -> (Vec<&str>, String) {
    let mut imports = Vec::new();
    let mut body = String::new();
    let mut in_import = false;
    for line in source.split_inclusive('\n') {
        in_import |= line.starts_with("import ") || line.starts_with("@import ");
        if !in_import {
            body.push_str(line.strip_prefix("export ").unwrap_or(line));
        } else if let Some(path) = line.split('"').nth(1) {
            // The path is on the last line of an import.
            imports.push(path);
            in_import = false;
        }
    }
    (imports, body)
}

/// The path of the file that `importer` calls `relative`.
fn resolve(importer: &str, relative: &str) -> String {
    let mut segments: Vec<_> = importer.split('/').collect();
    segments.pop();
    for segment in relative.split('/') {
        match segment {
            "." => {}
            ".." => {
                segments.pop();
            }
            name => segments.push(name),
        }
    }
    segments.join("/")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn files(path: &str) -> Option<&'static str> {
        Some(match path {
            "app/main.js" => "import { b } from \"./b.js\";\nimport {\n  a,\n} from \"../lib/a.js\";\nb(a);\n",
            "app/b.js" => "import { a } from \"../lib/a.js\";\nexport const b = a;\n",
            "lib/a.js" => "import look from \"./look.css\" with { type: \"css\" };\nexport const a = look;\n",
            "lib/look.css" => "p {}\n",
            "app/page.css" => "@import \"../lib/look.css\";\nbody {}\n",
            "app/broken.js" => "import \"./gone.js\";\n",
            _ => return None,
        })
    }

    #[test]
    fn each_file_comes_once_and_after_its_imports() {
        let sheet = "const look = new CSSStyleSheet();\nlook.replaceSync(String.raw`p {}\n`);\n";
        let script = format!("{sheet}const a = look;\nconst b = a;\nb(a);\n");
        assert_eq!(bundle("app/main.js", &files), Ok(script));
        assert_eq!(bundle("app/page.css", &files).unwrap(), "p {}\nbody {}\n");
    }

    #[test]
    fn a_missing_import_is_named() {
        let error = bundle("app/broken.js", &files).unwrap_err();
        assert_eq!(error.to_string(), "web/app/gone.js does not exist");
    }
}
