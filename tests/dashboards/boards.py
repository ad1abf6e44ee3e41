"""The dashboards and rules as they are committed, and the tools that test them."""

import json
import subprocess
from pathlib import Path
from typing import Any

import yaml

Json = dict[str, Any]

ROOT = Path(__file__).resolve().parents[2]
DEPLOY = ROOT / "deploy"
FILES = {path.name: path.read_text() for path in sorted((DEPLOY / "grafana/dashboards").iterdir())}
BOARDS: dict[str, Json] = {name: json.loads(text) for name, text in FILES.items()}
RULES: list[Json] = [
    rule
    for group in yaml.safe_load((DEPLOY / "prometheus/rules.yaml").read_text())["groups"]
    for rule in group["rules"]
]


def panels(board: Json) -> list[Json]:
    return [panel for panel in board["panels"] if panel["type"] != "row"]


def tool(name: str) -> str:
    return subprocess.check_output([ROOT / "tests/scripts/tool", name], text=True).strip()
