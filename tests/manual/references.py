"""Checks that what the pages point to exists: other pages, headings and files."""

import posixpath
import re
from collections.abc import Iterator
from fnmatch import filter as matching
from urllib.parse import unquote

import markdown
from project import Project

# The architecture page shortens these two folders.
SHORT_NAMES = {"core": "crates/core/src", "gateway": "crates/gateway/src"}


def target_fault(project: Project, path: str, anchor: str) -> str | None:
    if path not in project.paths:
        return "is no tracked file"
    if anchor and path in project.pages and anchor not in markdown.anchors(project.pages[path]):
        return "names no heading of that page"
    return None


def links(project: Project) -> Iterator[str]:
    for page, text in project.pages.items():
        for link in markdown.links(text):
            if re.match(r"[a-z]+:", link):
                continue
            file, _, anchor = unquote(link).partition("#")
            path = posixpath.normpath(posixpath.join(posixpath.dirname(page), file)) if file else page
            if fault := target_fault(project, path, anchor):
                yield f"{page}: the link {link} {fault}"


def pages_named_in_source(project: Project) -> Iterator[str]:
    for file, text in project.files.items():
        # Those folders hold other projects' error messages, and this one holds planted faults.
        if file in project.pages or file.startswith(("crates/core/src/triage/tests/", "tests/manual/")):
            continue
        for mention in re.finditer(r"\b(docs/[\w-]+\.md)(?:#([\w-]+))?", text):
            if fault := target_fault(project, mention[1], mention[2] or ""):
                yield f"{file}: {mention[0]} {fault}"


def paths(project: Project) -> Iterator[str]:
    """A path counts as the repository's if it starts with one of its top folders. `<name>` and `*` match any name."""
    top_folders = {path.partition("/")[0] for path in project.files if "/" in path}
    starts = "|".join(map(re.escape, top_folders | set(SHORT_NAMES)))
    named_path = re.compile(rf"(?<![\w./:<>$-])(?:\./)?({starts})(/(?:[\w./*-]|<\w+>)*)")
    for page, text in project.pages.items():
        code = markdown.spans(text) + [block.text for block in markdown.blocks(text) if block.language == "sh"]
        # To kubectl, `deploy/NAME` is a Deployment.
        without_kubectl = re.sub("kubectl .*", "", "\n".join(code))
        for top, rest in named_path.findall(without_kubectl):
            pattern = re.sub(r"<\w+>", "*", SHORT_NAMES.get(top, top) + rest).rstrip("/.")
            beside_page = posixpath.join(posixpath.dirname(page), pattern)
            if not matching(project.paths, pattern) and not matching(project.paths, beside_page):
                yield f"{page}: {top}{rest} is no tracked file or folder"
