// Runs the scenarios that the guards of all languages share.

import assert from "node:assert/strict";
import { readFileSync, readdirSync } from "node:fs";
import { test } from "node:test";
import { SnapshotJoiner } from "../dist/feed.js";
import { resultOf } from "../dist/guard/call.js";
import { Rules } from "../dist/guard/rules.js";
import { tidyScope } from "../dist/scope.js";

const FOLDER = new URL("../../scenarios/", import.meta.url);
const START = Date.parse("2030-01-01T00:00:00Z");

class Runner {
  now = 0;
  snapshots = new SnapshotJoiner();

  constructor(observe = false) {
    this.rules = new Rules({ hasEnvironment: true, observe, random: 0.5 }, this.now);
  }

  step(step) {
    if ("wait" in step) this.wait(step.wait, step.live);
    else if (step.feed) this.feed(step.feed);
    else if (step.call) this.call(step.call);
    else if (step.sent) assert.deepEqual(comparable(this.rules.counter.take()), comparable(step.sent));
    else assert.fail("an unknown kind of step");
  }

  wait(ms, live) {
    const end = this.now + ms;
    while (live && this.now + 1000 <= end) {
      this.now += 1000;
      this.feed({ heartbeat: {} });
    }
    this.now = end;
  }

  feed(chunk) {
    const event = this.snapshots.join({ time: new Date(START + this.now).toISOString(), ...chunk });
    if (event) this.rules.apply(event, this.now);
  }

  call({ dependency = "openai", scope, times = 1, status = 200, probe, ...expected }) {
    const stops = [];
    const asked = [];
    for (let made = 0; made < times; made += 1) {
      const call = { dependency, scope: tidyScope(scope), began: this.now };
      const stop = this.rules.check(call, this.now);
      if (stop?.probe) {
        asked.push(stop.condition.id);
        if (probe) this.rules.answered(stop.probe, probe, this.now);
        if (probe?.granted) call.probeOf = stop.condition.id;
      }
      if (stop && !call.probeOf) stops.push(stop);
      else this.rules.record(call, status < 400 ? "worked" : resultOf({ httpStatus: status }), this.now);
    }
    assert.equal(times - stops.length, expected.passed);
    assert.deepEqual(asked, expected.asked ?? []);
    for (const stop of stops) assert.equal(stop.code, expected.held);
    if ("until" in expected) assert.equal(stops.at(-1).until ?? null, expected.until);
  }
}

function comparable(records) {
  const line = ({ dependency, scope = "", ok = 0, failed = 0, conditionId = "" }) =>
    JSON.stringify({ dependency, scope, ok, failed, conditionId });
  return records.map(line).sort();
}

const files = readdirSync(FOLDER).filter((name) => name.endsWith(".json"));
assert(files.length > 0);
for (const name of files) {
  test(name, () => {
    const { observe, steps } = JSON.parse(readFileSync(new URL(name, FOLDER), "utf8"));
    const runner = new Runner(observe);
    for (const [index, step] of steps.entries()) {
      assert.doesNotThrow(() => runner.step(step), `step ${index + 1}`);
    }
  });
}

test("a success that began before the failure is not counted", () => {
  const { rules } = new Runner();
  rules.record({ dependency: "openai", scope: "", began: 5 }, "refused", 10);
  rules.record({ dependency: "openai", scope: "", began: 5 }, "worked", 20);
  assert.deepEqual(rules.counter.take(), []);
  rules.record({ dependency: "openai", scope: "", began: 15 }, "worked", 20);
  assert.equal(rules.counter.take()[0].ok, 1);
});
