// The sample chat. Showing failures takes no code here: the elements in the page do that.

import { Producer } from "./producer.js";

/** @typedef {{id: string, from: "you" | "bot", text: string}} Message */

const MESSAGES_MAX = 100;
const newId = () => Math.random().toString(36).slice(2, 8);

// Each tab is a scope of its own, and keeps its conversation and its draft across reloads.
/** @type {{scope: string, messages: Message[], draft?: string}} */
const chat = JSON.parse(sessionStorage.getItem("chat") ?? "null") ?? { scope: `demo/${newId()}`, messages: [] };
const producer = new Producer(chat.scope);
const list = /** @type {HTMLElement} */ (document.getElementById("messages"));
const pane = /** @type {HTMLElement} */ (list.parentElement);
const composer = /** @type {HTMLFormElement} */ (document.getElementById("composer"));
const field = /** @type {HTMLInputElement} */ (composer.elements.namedItem("text"));
const problem = /** @type {HTMLElement} */ (document.getElementById("problem"));

const save = () => sessionStorage.setItem("chat", JSON.stringify(chat));

/** @param {Message} message */
function showMessage({ id, from, text }) {
  const item = Object.assign(document.createElement("li"), { className: from });
  item.dataset.correlationId = id;
  item.append(Object.assign(document.createElement("p"), { textContent: text }));
  list.append(item);
  if (list.childElementCount > MESSAGES_MAX) list.firstElementChild?.remove();
}

/** @type {(from: Message["from"], text: string) => string} */
function say(from, text) {
  const message = { id: newId(), from, text };
  chat.messages = [...chat.messages, message].slice(-MESSAGES_MAX);
  save();
  showMessage(message);
  pane.scrollTo(0, pane.scrollHeight);
  return message.id;
}

/** @param {Promise<boolean | void>} work */
async function attend(work) {
  try {
    problem.textContent = "";
    if (await work) say("bot", "It took a few tries, but here is your answer.");
  } catch (error) {
    problem.textContent = `The gateway did not take that: ${error instanceof Error ? error.message : error}`;
  }
}

for (const element of document.querySelectorAll("[service]")) element.setAttribute("scope", chat.scope);
chat.messages.forEach(showMessage);
if (chat.messages.length === 0) say("bot", "Hello. Ask me anything, or press a button to make something fail.");
pane.scrollTo(0, pane.scrollHeight);

// A block or a banner takes its room from the top of the conversation, so that the latest messages stay in view.
let paneHeight = pane.clientHeight;
new ResizeObserver(() => {
  pane.scrollBy(0, Math.max(0, paneHeight - pane.clientHeight));
  paneHeight = pane.clientHeight;
}).observe(pane);

field.value = chat.draft ?? "";
field.addEventListener("input", () => {
  chat.draft = field.value;
  save();
});

composer.addEventListener("submit", (event) => {
  event.preventDefault();
  chat.draft = "";
  say("you", field.value);
  say("bot", "That worked. I am only a sample, so that is all I know.");
  composer.reset();
});

for (const button of document.querySelectorAll("aside button")) {
  const name = button.getAttribute("data-cause") ?? "";
  const isRequest = ["blip", "outage", "throttle", "long", "bug"].includes(name);
  button.addEventListener("click", () =>
    attend(producer.causes[name](isRequest ? say("you", "Summarise this report.") : newId())),
  );
}

// A real backend would get these from the gateway. Here every way out works at once.
document.addEventListener("faultgate-action", (event) => {
  const { kind, condition, correlationIds } = /** @type {CustomEvent} */ (event).detail;
  if (kind === "dismiss") return;
  if (condition.tier === "TIER_B") producer.retryNow();
  else attend(producer.recover({ code: condition.code, correlationIds, action: kind }));
});
