// A condition's report, in a drawer.

import { h, icon, patch } from "../components/dom.js";
import { call, excuse } from "../components/link.js";
import { factsView } from "../components/note.js";
import { counted, dotted, short } from "../components/words.js";
import { tierView } from "./log.js";

/** @import { Child, Condition, Report, Source, Suggestion } from "../components/types.js" */

export class Drawer {
  #dialog;
  #id = "";

  /**
   * @param {HTMLDialogElement} dialog
   * @param {() => void} onClose
   */
  constructor(dialog, onClose) {
    this.#dialog = dialog;
    dialog.addEventListener("close", onClose);
  }

  /**
   * @param {Source} source
   * @param {string} id
   * @param {() => Condition | undefined} find The condition as the page knows it, if it does.
   * @param {(condition: Condition) => void} dismiss
   */
  async open(source, id, find, dismiss) {
    this.#id = id;
    this.#show("Report", h("p", { class: "quiet" }, "Loading…"));
    if (!this.#dialog.open) this.#dialog.showModal();
    try {
      /** @type {{report: Report}} */
      const { report } = await call(source, "explain", { body: { id } });
      if (this.#id !== id) return;
      const condition = find();
      const onclick = () => {
        this.#dialog.close();
        if (condition) dismiss(condition);
      };
      const button = condition && h("button", { type: "button", class: "button", onclick }, "Dismiss for everyone");
      this.#show([report.why && tierView(report.why.tier), report.why?.title], sectionsView(report, condition), button);
    } catch (error) {
      if (this.#id === id) this.#show("Report", h("p", { role: "alert" }, `There is no report: ${excuse(error)}.`));
    }
  }

  /** @type {(title: Child, ...body: Child[]) => void} */
  #show(title, ...body) {
    const close = { type: "button", class: "button bare", "aria-label": "Close", onclick: () => this.#dialog.close() };
    patch(
      this.#dialog,
      h("div", { class: "sheet" }, h("header", {}, h("h2", {}, title), h("button", close, icon("close"))), body),
    );
  }
}

/** @type {(suggestion: Suggestion) => Child} */
const fixView = ({ text, applied, worked = 0 }) => [
  text,
  applied && h("span", { class: "tag ok" }, `worked ${worked} of ${counted(applied, "time")}`),
];

/** @type {(report: Report, condition?: Condition) => Child} */
function sectionsView({ whatFailed = {}, why, pastIssues = [], suggestions = [] }, condition) {
  const { service, scope, dependency, environment, work = {}, message, log = [] } = whatFailed;
  /** @type {(time?: string) => string | undefined} */
  const when = (time) => time && new Date(time).toLocaleString();
  /** @type {(name: string, ...body: Child[]) => Child} */
  const section = (name, ...body) => h("section", {}, h("h3", {}, name), body);
  return [
    section(
      "What Failed",
      [message, log.join("\n")].map(
        (text, index) => text && !(index && text === message) && h("pre", { tabindex: 0 }, text),
      ),
      factsView(
        condition?.sample ?? {},
        ["Service", service],
        ["Scope", scope],
        ["Dependency", dependency],
        ["Environment", environment],
        ["Stage", dotted(work.stage, work.iteration && `iteration ${work.iteration}`)],
        ["Goal", work.goal],
        ["Issue", work.issue],
        ["Failures", condition?.total],
        ["First seen", when(condition?.firstSeen)],
        ["Last seen", when(condition?.lastSeen)],
      ),
    ),
    section(
      "Why",
      h("p", {}, why?.likelyCause),
      factsView({}, ["Code", why?.code], ["Category", short(why?.category)], ["Kind", short(why?.kind).toUpperCase()]),
    ),
    section(
      "Similar Past Issues",
      pastIssues.length === 0 && h("p", { class: "quiet" }, "None."),
      h(
        "ul",
        {},
        pastIssues.map(({ code, message, count = 0, lastSeen, fix }) =>
          h(
            "li",
            {},
            h("p", {}, message || code),
            Number(count) > 0 &&
              h("p", { class: "quiet" }, dotted(counted(count, "time"), `last seen ${when(lastSeen)}`)),
            fix && h("p", {}, "Fix: ", fixView(fix)),
          ),
        ),
      ),
    ),
    section(
      "Suggested Actions",
      h(
        "ol",
        {},
        suggestions.map((suggestion) => h("li", {}, fixView(suggestion))),
      ),
    ),
  ];
}
