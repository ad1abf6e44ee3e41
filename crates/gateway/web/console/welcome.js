// What an empty console says.

import { h } from "../components/dom.js";

/** @import { Child, Source } from "../components/types.js" */

/** @type {(source: Source, lanes: number) => Child} */
export function welcomeView({ gateway, lane, token }, lanes) {
  const message = "'fetch failed: connect ECONNREFUSED 10.0.0.7:5432'";
  const header = token ? ' -H "Authorization: Bearer $FAULTGATE_TOKEN"' : "";
  const commands = [
    `curl '${gateway}v1/records?service=shop${lanes > 1 ? `&lane=${lane}` : ""}'${header} \\\n  -d ${message}`,
    `faultgate demo --traffic --gateway ${gateway.replace(/\/$/, "")}${lanes > 1 ? ` --lane ${lane}` : ""}`,
  ];
  return h(
    "section",
    { class: "card welcome", "aria-label": "Welcome" },
    h("h2", {}, "Nothing has failed yet"),
    h("p", {}, "Send a first failure. Raw text is enough, and it shows here at once."),
    h("pre", { tabindex: 0 }, commands[0]),
    h("p", {}, "Or watch some made-up traffic."),
    h("pre", { tabindex: 0 }, commands[1]),
  );
}
