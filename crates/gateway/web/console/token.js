// Asks for a token, and keeps it for as long as the tab lives. It never enters the URL.

import { withStorage } from "../components/dom.js";

const TOKEN_KEY = "faultgate.token";

export class TokenPrompt {
  token = "";
  #dialog;

  /**
   * @param {HTMLDialogElement} dialog
   * @param {HTMLElement} opener
   * @param {() => void} onChange
   */
  constructor(dialog, opener, onChange) {
    this.#dialog = dialog;
    withStorage(() => (this.token = sessionStorage.getItem(TOKEN_KEY) ?? ""));
    /** @param {string} token */
    const use = (token) => {
      this.token = token;
      withStorage(() => sessionStorage.setItem(TOKEN_KEY, token));
      dialog.close();
      onChange();
    };
    opener.addEventListener("click", () => this.ask());
    dialog.addEventListener("reset", () => use(""));
    dialog.addEventListener("submit", (event) => {
      event.preventDefault();
      use(dialog.querySelector("input")?.value.trim() ?? "");
    });
  }

  ask() {
    if (!this.#dialog.open) this.#dialog.showModal();
  }
}
