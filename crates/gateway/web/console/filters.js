// The filter bar. The URL is its memory, so a view can be reloaded and shared.

import { h, patch } from "../components/dom.js";
import { short } from "../components/words.js";

/** @import { Failure, Kind } from "../components/types.js" */

export class Filters {
  #form;
  #query = new URLSearchParams(location.search);

  /**
   * @param {HTMLFormElement} form
   * @param {() => void} onChange
   */
  constructor(form, onChange) {
    this.#form = form;
    for (const input of form.querySelectorAll("input")) {
      if (input.type === "checkbox") input.checked = this.#query.has(input.name, input.value);
      else input.value = this.get(input.name);
    }
    /** @param {Event} event */
    const read = (event) => {
      const { name } = /** @type {HTMLInputElement} */ (event.target);
      // These open a new stream, so they wait for Enter or for the field to be left.
      if (event.type === "input" && ["service", "scope"].includes(name)) return;
      this.set(name, ...new FormData(form).getAll(name).map((value) => String(value).trim()));
      onChange();
    };
    form.addEventListener("input", read);
    form.addEventListener("change", read);
    form.addEventListener("submit", (event) => event.preventDefault());
  }

  /** @param {string} name */
  get(name) {
    return this.#query.get(name) ?? "";
  }

  /** @type {(name: string, ...values: string[]) => void} */
  set(name, ...values) {
    this.#query.delete(name);
    for (const value of values.filter(Boolean)) this.#query.append(name, value);
    history.replaceState(null, "", this.#query.size ? `?${this.#query}` : location.pathname);
  }

  get isNarrowed() {
    return ["service", "scope", "text", "tier"].some((name) => this.get(name));
  }

  /**
   * The part of the filter that the gateway does not apply.
   * @param {Kind & {loudness?: string, sample?: Failure}} one
   */
  passes({ tier, loudness, service, scope, dependency, environment, category, code, sample }) {
    const names = [service, scope, dependency, environment, short(category), code];
    const words = [...names, sample?.title, sample?.message].join(" ").toLowerCase();
    return (
      (!this.#query.has("tier") || this.#query.has("tier", short(tier))) &&
      (short(loudness) !== "silent" || this.#query.has("silent")) &&
      words.includes(this.get("text").toLowerCase())
    );
  }

  /** @type {(lanes: string[], lane: string, services: string[]) => void} */
  offer(lanes, lane, services) {
    const [select, list] = [this.#form.querySelector("select"), this.#form.querySelector("datalist")];
    if (!select || !list) return;
    /** @type {(names: string[]) => import("../components/types.js").Child} */
    const options = (names) => names.map((name) => h("option", { key: name }, name));
    patch(select, options(lanes));
    patch(list, options([...new Set(services)].sort().slice(0, 100)));
    select.hidden = lanes.length < 2;
    select.value = lane;
  }
}
