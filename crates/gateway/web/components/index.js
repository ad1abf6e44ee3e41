// The elements of faultgate. The gateway serves this file and its imports as one module, /faultgate.js.
// Importing it defines them, unless there is no DOM or another copy has done so. It exports nothing.

import { Anchor } from "./anchor.js";
import { Banner } from "./banner.js";
import { StatusPill } from "./status.js";
import { Timeline } from "./timeline.js";

for (const [name, element] of Object.entries({
  "faultgate-anchor": Anchor,
  "faultgate-banner": Banner,
  "faultgate-timeline": Timeline,
  "faultgate-status": StatusPill,
})) {
  if (globalThis.customElements && !customElements.get(name)) customElements.define(name, element);
}
