"""Prints the results as Markdown, in the form of ../table.rs."""

import math

# The lines so far that missed their targets.
missed: list[str] = []


def header() -> None:
    print("| Work | Measured | Result | Target | Verdict |\n|---|---|---|---|---|", flush=True)


def line(work: str, measured: str, result: float, unit: str = "", at_most: float | None = None) -> None:
    """Without `at_most`, the figure is given for comparison."""
    shown = figure(result) + unit
    target = ""
    verdict = ""
    if at_most is not None:
        target = f"≤ {at_most}{unit}"
        verdict = "met"
        if result > at_most:
            verdict = "**missed**"
            missed.append(f"{work}: {shown}, and the target is {target}")
    print(f"| {work} | {measured} | {shown} | {target} | {verdict} |", flush=True)


def figure(value: float) -> str:
    """A count in full, and a measure to three significant digits. Infinity stands for what never happened."""
    if isinstance(value, int):
        return f"{value:,}"
    if math.isinf(value):
        return "∞"
    return f"{value:.3g}"
