// An incident's page.

import { h } from "../components/dom.js";
import { dotted, figure } from "../components/words.js";
import { holdsOf, victimsOf } from "./impact.js";
import { markdownOf } from "./markdown.js";
import { buttonView, factsView, headingView, sectionView, tagsView, verbatimView } from "./parts.js";
import { failedWhole, scopesOf, servicesOf } from "./reach.js";
import { conditionRow, laneTag, listView } from "./rows.js";
import { timelineView } from "./timeline.js";
import { clockOf, lengthOf, momentView } from "./times.js";
import { incidentEnding, incidentName, incidentState } from "./wording.js";

/** @import { Child, Context, Incident, Page, WholeIncident } from "./types.js" */

/** How many scopes, instances or holds are named. */
const NAMED_MAX = 8;

/** @type {(whole: WholeIncident, context: Context) => Child} */
function incidentView(whole, context) {
  const { incident, conditions = [], conditionsLeftOut } = whole;
  const { id, startedAt, endedAt, standing } = incident;
  const { address, now, dismiss, copy } = context;
  const name = incidentName(incident);
  const link = new URL(`?${new URLSearchParams({ incident: id })}`, location.href).href;
  const openFirst = conditions.toSorted(
    (one, other) => Number(!other.endedAt) - Number(!one.endedAt) || Number(other.total ?? 0) - Number(one.total ?? 0),
  );
  return [
    headingView({
      back: address.overview,
      state: incidentState(incident),
      name,
      tags: tagsView(incident.environment, laneTag(incident.lane, context), incident.paging && "paging"),
      buttons: [
        buttonView("Copy as Markdown", () => copy(markdownOf(whole, link, now))),
        dismiss && standing && buttonView("Dismiss", () => dismiss({ kind: "incidents", id, name })),
      ],
    }),
    h(
      "div",
      { class: "card summary" },
      verbatimView(incident.error),
      factsView("figures", [
        ["Failures", figure(incident.total)],
        ["Reach", dotted(servicesOf(incident), scopesOf(incident))],
        ["Started", momentView(startedAt, now)],
        [endedAt ? "Lasted" : "Open for", lengthOf((endedAt ? Date.parse(endedAt) : now) - Date.parse(startedAt))],
        ["Last failure", momentView(incident.lastSeen, now)],
        ["Paged", momentView(incident.pagedAt, now)],
      ]),
    ),
    timelineView(whole, context),
    h(
      "div",
      { class: "columns" },
      sectionView({ id: "hit", title: "Who was hit" }, hitView(incident)),
      sectionView({ id: "held", title: "What is held" }, heldView(whole, now)),
      sectionView(
        { id: "ending", title: "How it ended" },
        h("p", {}, incidentEnding(incident)),
        h("p", { class: "quiet" }, momentView(endedAt, now)),
      ),
    ),
    listView(
      {
        id: "conditions",
        title: "Conditions",
        items: openFirst,
        first: 10,
        empty: "None is kept any more.",
        rowView: conditionRow,
      },
      context,
    ),
    conditionsLeftOut &&
      h("p", { class: "quiet" }, `The gateway keeps ${figure(conditionsLeftOut)} more. A search finds them.`),
  ];
}

/** @type {(pairs: Child[][]) => Child} */
const pairsView = (pairs) => [
  h(
    "ul",
    { class: "pairs" },
    pairs
      .slice(0, NAMED_MAX)
      .map(([name, value]) => h("li", {}, h("span", {}, name), h("span", { class: "quiet" }, value))),
  ),
  pairs.length > NAMED_MAX && h("p", { class: "quiet" }, `and ${figure(pairs.length - NAMED_MAX)} more`),
];

/** @type {(incident: Incident) => Child} */
function hitView(incident) {
  const { services = [] } = incident;
  const whole = services.filter(failedWhole);
  /** @type {(title: string, victims: {name: string, total?: number | string}[]) => Child} */
  const groupView = (title, victims) =>
    victims.length > 0 && [
      h("h3", {}, title),
      pairsView(victims.map(({ name, total }) => [name, total ? figure(total) : ""])),
    ];
  return [
    groupView(
      "Whole services",
      whole.map(({ service, total }) => ({ name: service, total })),
    ),
    groupView("Scopes", victimsOf(incident, "scopes")),
    groupView("Instances", victimsOf(incident, "instances")),
    services.some(({ scopes, instances }) => scopes?.capped || instances?.capped) &&
      h("p", { class: "quiet" }, "There were more than the gateway had room to name."),
  ];
}

/** @type {(whole: WholeIncident, now: number) => Child} */
function heldView(whole, now) {
  const holds = holdsOf(whole);
  if (holds.length === 0) return h("p", {}, "No calls are held.");
  return [
    h("p", {}, `Guards do not call ${whole.incident.dependency || "the dependency"} from:`),
    pairsView(
      holds.map(({ service, scope, resetAt }) => [
        dotted(service, scope),
        resetAt && `until ${clockOf(resetAt, now, true)}`,
      ]),
    ),
  ];
}

/** @type {Page<WholeIncident>} */
export const INCIDENT_PAGE = {
  load: (ask, address) => ask(`incidents/${encodeURIComponent(address.get("incident"))}`),
  title: ({ incident }) => incidentName(incident),
  view: incidentView,
};
