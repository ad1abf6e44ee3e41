// An incident as Markdown, for a ticket or a post-mortem. What producers wrote is set as code, so that it cannot add
// HTML or a link, or mention anyone.

import { counted, figure } from "../components/words.js";
import { holdsOf, victimsOf } from "./impact.js";
import { servicesOf } from "./reach.js";
import { lengthOf, utcOf } from "./times.js";
import { incidentEnding, incidentName, incidentState } from "./wording.js";

/** @import { IncidentService, WholeIncident } from "./types.js" */

const MARKDOWN_NAMES_MAX = 20;

/**
 * More backticks than `text` has in a row.
 * @type {(text: string, least: number) => string}
 */
const fenceFor = (text, least) =>
  "`".repeat(Math.max(least, ...(text.match(/`+/g) ?? []).map((run) => run.length + 1)));

/** @param {string} text */
function inlineCode(text) {
  const fence = fenceFor(text, 1);
  const padding = fence.length > 1 ? " " : "";
  return `${fence}${padding}${text.replace(/\s+/g, " ")}${padding}${fence}`;
}

/** @param {string[]} names */
function namesLine(names) {
  const more = names.length - MARKDOWN_NAMES_MAX;
  return names.slice(0, MARKDOWN_NAMES_MAX).join(", ") + (more > 0 ? ` and ${figure(more)} more` : "");
}

/** @param {IncidentService} part */
function tableLine({ service, total, codes = [], scopes, firstSeen, lastSeen }) {
  const cells = [
    inlineCode(service),
    figure(total),
    codes.map(inlineCode).join(", "),
    scopes?.count ? `${figure(scopes.count)}${scopes.capped ? "+" : ""}` : "service-wide",
    firstSeen ? utcOf(firstSeen) : "",
    lastSeen ? utcOf(lastSeen) : "",
  ];
  return `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`;
}

/** @type {(whole: WholeIncident, link: string, now: number) => string} */
export function markdownOf(whole, link, now) {
  const { incident } = whole;
  const { startedAt, endedAt, environment, dismissedBy, error, services = [] } = incident;
  /** @type {(kind: "scopes" | "instances") => string} */
  const victims = (kind) =>
    namesLine(
      victimsOf(incident, kind).map(({ name, total }) => inlineCode(name) + (total ? ` (${figure(total)})` : "")),
    );
  const facts = [
    ["State", incidentState(incident).label],
    ["Environment", environment && inlineCode(environment)],
    ["Started", utcOf(startedAt)],
    ["Ended", endedAt && utcOf(endedAt)],
    [endedAt ? "Lasted" : "Open for", lengthOf((endedAt ? Date.parse(endedAt) : now) - Date.parse(startedAt))],
    ["Extent", `${counted(incident.total ?? 0, "failure")} in ${servicesOf(incident)}`],
    ["Scopes", victims("scopes")],
    ["Instances", victims("instances")],
    [
      "Calls held in",
      namesLine(holdsOf(whole).map(({ service, scope = "" }) => inlineCode(`${service} ${scope}`.trim()))),
    ],
    ["Ending", incidentEnding({ ...incident, dismissedBy: dismissedBy && inlineCode(dismissedBy) })],
  ];
  const table = [
    "| Service | Failures | Codes | Scopes | First | Last |",
    "|---|--:|---|---|---|---|",
    ...services.map(tableLine),
  ];
  const blocks = [
    `## ${inlineCode(incidentName(incident))}`,
    facts.flatMap(([name, value]) => (value ? `- **${name}:** ${value}` : [])).join("\n"),
    error && [fenceFor(error, 3), error, fenceFor(error, 3)].join("\n"),
    table.join("\n"),
    `[Open in the console](<${link}>)`,
  ];
  return `${blocks.filter(Boolean).join("\n\n")}\n`;
}
