"""Holds every tracked Markdown file to the repository and the binary.

Usage: pages.py FAULTGATE. `make test-manual` does that.

Each check also runs on a copy of the project in memory with a fault planted in it, and must object to that fault.
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import commands
import completeness
import references
from project import Project, load

Check = Callable[[Project], Iterator[str]]


@dataclass(frozen=True)
class Fault:
    """Text that is put into a file, at its end or after a given text. The complaint must have the word `planted`."""

    file: str
    text: str
    after: str = ""

    def planted_in(self, project: Project) -> Project:
        old = project.files.get(self.file, "")
        new = old.replace(self.after, self.after + self.text, 1) if self.after else f"{old}\n{self.text}\n"
        return replace(project, files=project.files | {self.file: new})


@dataclass(frozen=True)
class NewSubcommand:
    def planted_in(self, project: Project) -> Project:
        return replace(project, flags=project.flags | {"planted": set()})


CHECKS: dict[Check, list[Fault | NewSubcommand]] = {
    references.links: [
        Fault("README.md", "[a page](docs/planted.md)"),
        Fault("README.md", "![a picture](planted.png)"),
        Fault("docs/api.md", "[`a heading`](cli.md#planted)"),
        Fault("docs/api.md", "[a heading of this page](#planted)"),
    ],
    references.pages_named_in_source: [
        Fault("Cargo.toml", "# See docs/planted.md."),
        Fault("Cargo.toml", "# See docs/api.md#planted."),
    ],
    references.paths: [
        Fault("README.md", "`crates/planted.rs`"),
        Fault("README.md", "`core/planted/<name>.rs`"),
        Fault("README.md", "```sh\npip install ./clients/planted\n```"),
    ],
    commands.make_targets: [
        Fault("README.md", "`make test planted`"),
        Fault("README.md", "```sh\nSEED=1 make planted  # A comment.\n```"),
    ],
    commands.subcommands_and_flags: [
        Fault("README.md", "`faultgate planted`"),
        Fault("README.md", "`serve --planted`"),
        Fault("README.md", "```sh\ntrue | faultgate send 'a | b' \\\n  --planted=1\n```"),
        Fault("docs/cli.md", "| `--planted FILE` | A flag |"),
    ],
    completeness.failure_fields: [
        Fault("proto/faultgate/v1/records.proto", "\n  string planted = 99;", after="\nmessage Failure {"),
    ],
    completeness.api_calls: [Fault("proto/faultgate/v1/gateway.proto", "  rpc planted(A) returns (B);")],
    completeness.subcommands: [NewSubcommand()],
    completeness.index: [Fault("docs/planted.md", "# A page")],
}


def main(faultgate: str) -> None:
    project = load(faultgate)
    failed = False
    for check, faults in CHECKS.items():
        complaints = sorted(set(check(project)))
        for fault in faults:
            if not any("planted" in complaint for complaint in check(fault.planted_in(project))):
                complaints.append(f"the check does not notice {fault}")
        print("FAILED" if complaints else "ok", f"{check.__module__}.{check.__name__}")
        for complaint in complaints:
            print(f"    {complaint}")
            failed = True
    sys.exit(failed)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
