// Three small plots of the last five minutes, as far as this page has seen them.

import { h } from "../components/dom.js";
import { figure, short } from "../components/words.js";

/** @import { Child, FeedEvent, Lane } from "../components/types.js" */
/** @typedef {"a" | "b" | "c" | "suppressed" | "recovered" | "lost"} Series */

const SLOT_MS = 5_000;
const SLOTS = 60;
const PLOT_HEIGHT = 40;
/** The slots behind each point of the recovery rate: a minute. */
const RATE_SLOTS = 12;

export class Plots {
  /** @type {Map<number, Partial<Record<Series, number>>>} */
  #slots = new Map();
  /**
   * The lane's operations at the last reading.
   * @type {{recovered: number, lost: number} | undefined}
   */
  #operations;

  /** @param {FeedEvent} event */
  hear({ time, update = {} }) {
    /** @type {(tier: string, count?: string) => void} */
    const failed = (tier, count = "0") =>
      this.#add(Date.parse(time), /** @type {Series} */ (short(tier)), Number(count));
    update.notices?.forEach(({ condition, count }) => failed(condition.tier, count));
    for (const { tier, count } of update.suppressed ?? []) {
      failed(tier, count);
      this.#add(Date.parse(time), "suppressed", Number(count));
    }
  }

  /** @type {(totals: Lane["totals"], now: number) => void} */
  read(totals, now) {
    if (!totals) return;
    const [recovered, gaveUp, abandoned] = [totals.recovered, totals.gaveUp, totals.abandoned].map((n) =>
      Number(n ?? 0),
    );
    const latest = { recovered, lost: gaveUp + abandoned };
    const before = this.#operations ?? latest;
    // A new journal starts from zero.
    this.#add(now, "recovered", Math.max(0, latest.recovered - before.recovered));
    this.#add(now, "lost", Math.max(0, latest.lost - before.lost));
    this.#operations = latest;
  }

  /** @type {(time: number, series: Series, count: number) => void} */
  #add(time, series, count) {
    const index = Math.floor(time / SLOT_MS);
    const slot = this.#slots.get(index) ?? {};
    this.#slots.set(index, { ...slot, [series]: (slot[series] ?? 0) + count });
    for (const old of this.#slots.keys()) if (old <= index - SLOTS) this.#slots.delete(old);
  }

  /** @type {(now: number) => Child} */
  view(now) {
    const first = Math.floor(now / SLOT_MS) - SLOTS + 1;
    /** @type {(series: Series) => number[]} */
    const of = (series) => Array.from({ length: SLOTS }, (_, index) => this.#slots.get(first + index)?.[series] ?? 0);
    const [a, b, c, suppressed, recovered, lost] = [
      of("a"),
      of("b"),
      of("c"),
      of("suppressed"),
      of("recovered"),
      of("lost"),
    ];
    const tiers = Object.entries({ a, b, c });
    const legend = tiers.map(([tier, counts]) =>
      h("span", { class: `key tier-${tier}` }, `${tier.toUpperCase()} ${figure(sumOf(counts))}`),
    );

    const seen = { recovered: sumOf(recovered), lost: sumOf(lost) };
    const isRecent = seen.recovered + seen.lost > 0;
    const ended = isRecent ? seen : (this.#operations ?? seen);
    const total = ended.recovered + ended.lost;
    const rates = recovered.map((_, index) => {
      const [good, bad] = [recovered, lost].map((counts) =>
        sumOf(counts.slice(Math.max(0, index + 1 - RATE_SLOTS), index + 1)),
      );
      return good / (good + bad);
    });
    const basis = total
      ? `${figure(ended.recovered)} of ${figure(total)}${isRecent ? "" : " ever"} in the lane`
      : "no outcomes";
    return h(
      "section",
      { class: "plots", "aria-label": "The last five minutes" },
      plotView(
        "Failures",
        figure(sumOf([...a, ...b, ...c])),
        legend,
        barsView(tiers.map(([tier, counts]) => [`tier-${tier}`, counts])),
      ),
      plotView(
        "Recovery rate",
        total ? `${Math.floor((100 * ended.recovered) / total)}%` : "–",
        basis,
        rateView(rates),
      ),
      plotView("Suppressed", figure(sumOf(suppressed)), "by the rate limit", barsView([["unknown", suppressed]])),
    );
  }
}

/** @type {(numbers: number[]) => number} */
const sumOf = (numbers) => numbers.reduce((sum, number) => sum + number, 0);

/** @type {(name: string, value: string, caption: Child, marks: Child) => Child} */
const plotView = (name, value, caption, marks) =>
  h(
    "div",
    { class: "card plot", "data-plot": name },
    h("h2", {}, name, h("span", { class: "quiet" }, "5 min")),
    h("p", {}, h("strong", {}, value), h("span", { class: "quiet caption" }, caption)),
    h("svg", { viewBox: `0 0 ${SLOTS} ${PLOT_HEIGHT}`, preserveAspectRatio: "none", "aria-hidden": "true" }, marks),
  );

/**
 * Stacked from the first series up. A count too small to see is drawn a little larger.
 * @type {(series: [string, number[]][]) => Child}
 */
function barsView(series) {
  const peak = Math.max(4, ...series[0][1].map((_, slot) => sumOf(series.map(([, counts]) => counts[slot]))));
  const tops = Array(SLOTS).fill(PLOT_HEIGHT);
  return series.map(([tone, counts]) => {
    const bars = counts.map((count, slot) => {
      const height = count && Math.max(1.5, ((PLOT_HEIGHT - 3) * count) / peak);
      tops[slot] -= height;
      return count ? `M${slot + 0.1} ${tops[slot]}h.8v${height}h-.8z` : "";
    });
    return h("path", { class: `bars ${tone}`, d: bars.join("") });
  });
}

/** @type {(rates: number[]) => Child} */
function rateView(rates) {
  const steps = rates.map((rate, slot) => {
    const joined = slot > 0 && !Number.isNaN(rates[slot - 1]);
    return Number.isNaN(rate) ? "" : `${joined ? "L" : "M"}${slot} ${1 + (PLOT_HEIGHT - 2) * (1 - rate)}h1`;
  });
  return h("path", { class: "curve ok", d: steps.join("") });
}
