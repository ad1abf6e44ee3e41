// Importing faultgate-client/components defines the four elements. This tells TypeScript of them and of their events.

import type { FaultgateElement, FaultgateEventMap } from "./types.js";

export type {
  Action,
  ActionDetail,
  Condition,
  FaultgateElement,
  FaultgateEventMap,
  RefusedDetail,
  Strings,
} from "./types.js";

declare global {
  interface HTMLElementTagNameMap {
    "faultgate-anchor": FaultgateElement;
    "faultgate-banner": FaultgateElement;
    "faultgate-status": FaultgateElement;
    "faultgate-timeline": FaultgateElement;
  }

  // The events bubble, so any element, the document and the window can listen for them.
  // eslint-disable-next-line @typescript-eslint/no-empty-object-type -- Only an interface merges with the DOM's own.
  interface GlobalEventHandlersEventMap extends FaultgateEventMap {}
}
