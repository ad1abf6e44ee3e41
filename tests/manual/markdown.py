"""Reads the parts of a Markdown page that the checks look at: code, links and headings."""

import re
from collections import Counter
from dataclasses import dataclass

FENCED = re.compile(r"^ *```(\w*)[^\n]*\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
CODE_SPAN = re.compile(r"(`+)((?:[^\n]|\n(?!\n))+?)\1")


@dataclass(frozen=True)
class Block:
    """A fenced block of code."""

    language: str
    text: str


def blocks(page: str) -> list[Block]:
    return [Block(language, text) for language, text in FENCED.findall(page)]


def prose(page: str) -> str:
    return FENCED.sub("", page)


def spans(page: str) -> list[str]:
    """The code within sentences and tables."""
    return [" ".join(text.split()) for _, text in CODE_SPAN.findall(prose(page))]


def links(page: str) -> list[str]:
    """The targets of links and images, whether inline or defined on a line of their own."""
    text = CODE_SPAN.sub("", prose(page))
    return re.findall(r"\]\(([^)\s]+)[^)]*\)", text) + re.findall(r"^\[[^\]]+\]: +(\S+)", text, re.MULTILINE)


def anchors(page: str) -> set[str]:
    """The anchors that GitHub gives the headings."""
    uses: Counter[str] = Counter()
    found = set()
    for heading in re.findall(r"^#+ +(.+)", prose(page), re.MULTILINE):
        words = re.sub(r"\]\([^)]*\)", "", heading).strip().lower()
        anchor = re.sub(r"[^\w -]", "", words).replace(" ", "-")
        found.add(f"{anchor}-{uses[anchor]}" if uses[anchor] else anchor)
        uses[anchor] += 1
    return found
