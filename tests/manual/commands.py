"""Checks that the make targets, subcommands and flags that the pages name exist."""

import re
from collections.abc import Iterator
from itertools import takewhile

import markdown
from project import Project

SHELLS = {"sh", "bash", "console"}
QUOTED = re.compile(r"""'[^'\n]*'|"(?!\$\()[^"\n]*\"""")
COMMENT = re.compile(r"(^|\s)#.*")
# What may come before a program's name: a prompt, variables, and a command that runs another after `--`.
LEAD_IN = re.compile(r"^\s*(?:(?:\$|do|then|\w+=\S*)\s+)*(?:(?:kubectl|docker)\s.*?\s--\s+)?")


def commands(page: str) -> Iterator[list[str]]:
    """The words of each command in the page's shell blocks and inline code, without quoted text."""
    scripts = markdown.spans(page) + [block.text for block in markdown.blocks(page) if block.language in SHELLS]
    for script in scripts:
        bare = COMMENT.sub("", QUOTED.sub("TEXT", script.replace("\\\n", " ")))
        for command in re.split(r"[\n|;&()]", bare):
            if words := LEAD_IN.sub("", command).split():
                yield words


def make_targets(project: Project) -> Iterator[str]:
    makefiles = "\n".join(text for path, text in project.files.items() if path == "Makefile" or path.endswith(".mk"))
    targets = set(re.findall(r"^([a-z][\w-]*):", makefiles, re.MULTILINE))
    for page, text in project.pages.items():
        for words in commands(text):
            # As in `tests/scripts/delegated make chaos`, another command may run it.
            if "make" not in words or words[0] == "faultgate":
                continue
            for word in words[words.index("make") + 1 :]:
                if re.fullmatch(r"[a-z][\w-]*", word) and word not in targets:
                    yield f"{page}: `make {word}` is no target"


def subcommands_and_flags(project: Project) -> Iterator[str]:
    any_flag = set().union(*project.flags.values())
    for page, text in project.pages.items():
        for words in commands(text):
            if words[0].rpartition("/")[2] == "faultgate":
                words = words[1:]
            elif words[0] in project.flags:
                # As in `serve --follow`. A short flag would be another program's, as in `tail -n 5`.
                words = [words[0], *(word for word in words if word.startswith("--"))]
            elif page != "docs/cli.md" or not words[0].startswith("--"):
                continue
            # What follows `--` belongs to the command that `faultgate exec` runs.
            words = list(takewhile(lambda word: word != "--", words))
            name = words[0] if words and re.fullmatch(r"[a-z][\w-]*", words[0]) else ""
            if name not in project.flags:
                yield f"{page}: `faultgate {name}` is no subcommand"
                continue
            # A flag that comes without a subcommand, as in the reference's tables, may be that of any.
            known = project.flags[name] if name else any_flag
            for word in words:
                flag = re.match(r"\[?(--?[a-zA-Z][\w-]*)", word)
                if flag and flag[1] not in known:
                    yield f"{page}: `{f'faultgate {name}'.strip()}` has no flag {flag[1]}"
