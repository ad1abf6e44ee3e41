// A chat's composer, written as a user of the package would write it.

import "faultgate-client/react";
import { StrictMode, useState } from "react";
import { createRoot } from "react-dom/client";

const WORDS = { stale: "veraltet" };

function Composer({ gateway }: { gateway: string }) {
  const [sent, setSent] = useState<string[]>([]);
  const [mount, setMount] = useState(0);
  const [chosen, setChosen] = useState("");
  const feed = { gateway, service: "chat", scope: "acme/chat7" };
  return (
    <main>
      <faultgate-banner {...feed} />
      <faultgate-status {...feed} notify strings={WORDS} />
      <ol>
        {sent.map((text, index) => (
          <li key={index}>{text}</li>
        ))}
      </ol>
      <faultgate-timeline {...feed} min-loudness="inline" />
      <faultgate-anchor
        key={mount}
        {...feed}
        for="form"
        data-mount={mount}
        onfaultgate-action={(event) => setChosen(event.detail.condition.code)}
      />
      <form id="form" action={(data) => setSent([...sent, String(data.get("text"))])}>
        <input id="text" name="text" aria-label="Message" />
        <button id="send">Send</button>
      </form>
      <button onClick={() => setMount(mount + 1)}>Remount</button>
      <output>{chosen}</output>
    </main>
  );
}

createRoot(document.body.appendChild(document.createElement("div"))).render(
  <StrictMode>
    <Composer gateway={document.body.dataset.gateway ?? ""} />
  </StrictMode>,
);
