// faultgate-client/react is faultgate-client/components, with types for React's JSX.

import type { DetailedHTMLProps, HTMLAttributes } from "react";
import type { FaultgateElement, FaultgateEventMap } from "./index.js";

export * from "./index.js";

/** From version 19, React listens for the event that is named after `on`, as in `onfaultgate-refused`. */
type Listeners = {
  [Name in keyof FaultgateEventMap as `on${Name}`]?: (event: FaultgateEventMap[Name]) => void;
};

/** What an element has beyond any other, such as `token`. */
type Properties = Partial<Omit<FaultgateElement, keyof HTMLElement>>;

/** The props that all four elements take. */
export interface FaultgateProps
  extends DetailedHTMLProps<HTMLAttributes<FaultgateElement>, FaultgateElement>, Listeners, Properties {
  /** The gateway's URL. */
  gateway: string;
  lane?: string;
  service?: string;
  scope?: string;
  environment?: string;
  "min-loudness"?: string;
  /** The actions that the page carries out itself, separated by spaces. */
  handles?: string;
}

declare module "react" {
  namespace JSX {
    interface IntrinsicElements {
      "faultgate-anchor": FaultgateProps & { for?: string };
      "faultgate-banner": FaultgateProps;
      "faultgate-status": FaultgateProps & { notify?: boolean };
      "faultgate-timeline": FaultgateProps;
    }
  }
}
