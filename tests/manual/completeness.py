"""Checks that the reference pages leave nothing out, and that the README leads to every page."""

import re
from collections.abc import Iterable, Iterator

import markdown
from project import Project


def unlisted(project: Project, page: str, kind: str, names: Iterable[str]) -> Iterator[str]:
    """A name is listed if the page has it as code or as a heading. A subcommand may follow `faultgate`."""
    text = project.pages[page]
    code = markdown.spans(text)
    listed = {*code, *markdown.anchors(text), *re.findall(r"^faultgate (\S+)", "\n".join(code), re.MULTILINE)}
    wanted = sorted(names)
    if not wanted:
        yield f"{page}: no {kind} was found in the source, so this check needs mending"
    for name in wanted:
        if name not in listed:
            yield f"{page}: the {kind} `{name}` is not listed"


def failure_fields(project: Project) -> Iterator[str]:
    proto = project.files["proto/faultgate/v1/records.proto"]
    message = proto.partition("\nmessage Failure {")[2].partition("\n}")[0]
    return unlisted(project, "docs/records.md", "field", re.findall(r"(\w+) = \d+", re.sub("//.*", "", message)))


def api_calls(project: Project) -> Iterator[str]:
    proto = project.files["proto/faultgate/v1/gateway.proto"]
    return unlisted(project, "docs/api.md", "call", re.findall(r"^ *rpc (\w+)", proto, re.MULTILINE))


def subcommands(project: Project) -> Iterator[str]:
    return unlisted(project, "docs/cli.md", "subcommand", set(project.flags) - {"", "help"})


def index(project: Project) -> Iterator[str]:
    linked = {link.partition("#")[0] for link in markdown.links(project.pages["README.md"])}
    for page in project.pages:
        if page.startswith("docs/") and page not in linked:
            yield f"README.md: no link leads to {page}"
