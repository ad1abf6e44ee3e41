"""The cases in clients/scenarios, which every client's guard must pass."""

import json
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest

from faultgate_client._call_result import CallResult, result_of
from faultgate_client._counter import Call
from faultgate_client._names import tidy_scope
from faultgate_client._rules import Rules

SCENARIOS = sorted((Path(__file__).parents[2] / "scenarios").glob("*.json"))
START = datetime(2030, 1, 1, tzinfo=timezone.utc)


class Runner:
    def __init__(self, observe):
        self.milliseconds = 0
        self.rules = Rules(has_environment=True, observe=observe, random=0.5)
        self.rules.start(self.now)

    @property
    def now(self):
        return self.milliseconds / 1000

    def wait(self, milliseconds, live):
        end = self.milliseconds + milliseconds
        while live and self.milliseconds + 1000 <= end:
            self.milliseconds += 1000
            self.feed({"heartbeat": {}})
        self.milliseconds = end

    def feed(self, event):
        time = START + timedelta(milliseconds=self.milliseconds)
        self.rules.feed({"time": time.isoformat(), **event}, self.now)

    def call(self, step):
        status = step.get("status", 200)
        result = CallResult.WORKED if status < 400 else result_of({"http_status": status})
        stops = []
        asked = []
        for _ in range(step.get("times", 1)):
            call = Call(step.get("dependency", "openai"), tidy_scope(step.get("scope")), self.now)
            stop = self.rules.check(call)
            if stop and stop.ask_for_probe:
                asked.append(stop.hold.condition.id)
                if "probe" in step and self.rules.probe_answered(call, stop.hold, step["probe"], self.now):
                    stop = None
            if stop:
                stops.append(stop)
            else:
                self.rules.finish(call, result, self.now)

        assert step.get("times", 1) - len(stops) == step["passed"]
        assert [stop.code for stop in stops] == [step.get("held")] * len(stops)
        assert asked == step.get("asked", [])
        if "until" in step:
            until = stops[-1].until
            assert (None if until is None else round(until * 1000)) == step["until"]

    def sent(self, expected):
        def row(calls, probed):
            scope = calls.get("scope", "")
            return calls["dependency"], scope, calls.get("ok", 0), calls.get("failed", 0), calls.get(probed, "")

        taken = sorted(row(calls, "condition_id") for calls in self.rules.take_counts())
        assert taken == sorted(row(calls, "conditionId") for calls in expected)


def test_the_scenarios_are_found():
    assert SCENARIOS


@pytest.mark.parametrize("path", SCENARIOS, ids=lambda path: path.stem)
def test_scenario(path):
    scenario = json.loads(path.read_text())
    runner = Runner(scenario.get("observe", False))
    for step in scenario["steps"]:
        print(step)
        if "wait" in step:
            runner.wait(step["wait"], step.get("live", False))
        elif "feed" in step:
            runner.feed(step["feed"])
        elif "call" in step:
            runner.call(step["call"])
        else:
            runner.sent(step["sent"])


def test_a_success_that_began_before_the_failure_is_not_counted():
    runner = Runner(observe=False)
    slow = Call("openai", "", began=0.0)
    runner.wait(1000, live=True)
    runner.call({"status": 401, "passed": 1})
    runner.rules.finish(slow, CallResult.WORKED, 2.0)
    runner.sent([])
