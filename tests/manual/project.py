"""What the manual is held to: the tracked files, and the binary's own help."""

import re
import subprocess
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

ROOT = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class Project:
    # The text of each tracked file, by its path from the top of the repository.
    files: dict[str, str]
    # The flags of each subcommand. Those of `faultgate` itself are under "".
    flags: dict[str, set[str]]

    @cached_property
    def pages(self) -> dict[str, str]:
        return {path: text for path, text in self.files.items() if path.endswith(".md")}

    @cached_property
    def paths(self) -> set[str]:
        """The tracked files, and the folders that hold them."""
        return set(self.files) | {str(folder) for path in self.files for folder in PurePosixPath(path).parents}


def output(*command: str) -> str:
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


def flags_in(help_text: str) -> set[str]:
    """Only the flags that start a line count, since a description may mention those of another command."""
    listed = re.findall(r"^ {2,6}(?:(-\w), )?(--[\w-]+)", help_text, re.MULTILINE)
    return {flag for pair in listed for flag in pair if flag}


def load(faultgate: str) -> Project:
    tracked = [path for path in output("git", "ls-files", "-z").split("\0") if (ROOT / path).is_file()]
    files = {path: (ROOT / path).read_text(encoding="utf-8", errors="replace") for path in tracked}

    overview = output(faultgate, "--help")
    flags = {"": flags_in(overview)}
    for name in re.findall(r"^  ([a-z][\w-]*)  ", overview, re.MULTILINE):
        flags[name] = set() if name == "help" else flags_in(output(faultgate, name, "--help"))
    return Project(files, flags)
