// The elements of faultgate. The gateway serves this file and its imports as one module, /faultgate.js.

import { Anchor } from "./anchor.js";
import { Banner } from "./banner.js";
import { StatusPill } from "./status.js";
import { Timeline } from "./timeline.js";

for (const [name, element] of Object.entries({
  anchor: Anchor,
  banner: Banner,
  timeline: Timeline,
  status: StatusPill,
})) {
  if (!customElements.get(`faultgate-${name}`)) customElements.define(`faultgate-${name}`, element);
}
