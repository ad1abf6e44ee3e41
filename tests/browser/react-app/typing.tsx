// What the package's types must allow and refuse. This file is only compiled.

import type { Condition } from "faultgate-client/components";

const anchor = document.createElement("faultgate-anchor");
anchor.token = "a token";
// @ts-expect-error A token is a string.
anchor.token = 1;

anchor.addEventListener("faultgate-action", ({ detail }) => {
  detail.condition satisfies Condition;
  detail.value = "small";
  // @ts-expect-error The status belongs to the other event.
  detail.status;
});
document.addEventListener("faultgate-refused", ({ detail }) => detail.status satisfies number);
window.addEventListener("faultgate-refused", ({ detail }) => detail.message satisfies string);

<faultgate-status gateway="/" ref={(status) => void status?.token.length} className="pill" />;
// @ts-expect-error A bundle cannot tell where the gateway is.
<faultgate-status service="chat" />;
// @ts-expect-error No such word is shown.
<faultgate-status gateway="/" strings={{ okay: "Gut" }} />;
// @ts-expect-error Only the anchor has a form.
<faultgate-banner gateway="/" for="form" />;
