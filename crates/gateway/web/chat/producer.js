// Stands in for a chat's backend: each cause publishes what a real one would.

/** @typedef {(operation: string) => Promise<boolean | void>} Cause Resolves to true if the request got through. */

const RETRY_SECONDS = 3;
/** Requests that give up within a second of each other count as one mishap, and not as a loop. */
const LOOP_MS = 1200;

export class Producer {
  #scope;
  #wake = new EventTarget();
  #recoveries = 0;

  /** @param {string} scope */
  constructor(scope) {
    this.#scope = scope;
  }

  /** @type {Record<string, Cause>} */
  causes = {
    quota: () => this.#fail({ code: "QUOTA_EXHAUSTED", retry: { resetAt: new Date(Date.now() + 45_000) } }),
    credentials: () => this.#fail({ httpStatus: 401, message: "invalid x-api-key" }),
    blip: (operation) => this.#retry(operation, { message: "fetch failed: connect ECONNREFUSED 10.0.0.7:443" }, 2, 5),
    outage: (operation) => this.#retry(operation, { httpStatus: 504, message: "upstream request timeout" }, 3, 3),
    throttle: (operation) => this.#retry(operation, { httpStatus: 429, message: "Too many requests" }, 2, 5),
    long: (correlationId) =>
      this.#fail({ correlationId, message: "prompt is too long: 212,044 tokens > 200,000 maximum" }),
    bug: (correlationId) =>
      this.#fail({ correlationId, message: "TypeError: Cannot read properties of undefined (reading 'id')" }),
    plugins: () =>
      this.#fail({ code: "PLUGIN_FAILED", warning: true, parts: { failed: 2, total: 5, names: ["search", "git"] } }),
    fallback: () => this.#fail({ code: "MODEL_UNAVAILABLE", fallback: { component: "model", name: "small" } }),
    runaway: async (operation) => {
      const giveUp = { code: "TOOL_FAILED", retry: { attempt: 1, maxAttempts: 1 } };
      for (const round of [1, 2, 3]) {
        if (round > 1) await new Promise((resolve) => setTimeout(resolve, LOOP_MS));
        await this.#fail({ ...giveUp, correlationId: `${operation}-${round}` });
      }
    },
    burst: (operation) => {
      const codes = ["PAYMENT_REQUIRED", "CONNECTION_RESET", "OVERLOADED", "OUTPUT_MALFORMED"];
      return this.#fail(
        ...Array.from({ length: 100 }, (_, n) => ({ code: codes[n % 4], correlationId: `${operation}-${n}` })),
      );
    },
    recover: () => {
      this.#recoveries++;
      this.retryNow();
      return this.recover({});
    },
  };

  retryNow() {
    this.#wake.dispatchEvent(new Event("wake"));
  }

  /** @param {object} about */
  recover(about) {
    return this.#publish([{ outcome: { kind: "recovered", scope: this.#scope, ...about } }]);
  }

  /** @type {(correlationId: string, failure: object, failures: number, maxAttempts: number) => Promise<boolean>} */
  async #retry(correlationId, failure, failures, maxAttempts) {
    const recoveries = this.#recoveries;
    for (let attempt = 1; attempt <= failures && recoveries === this.#recoveries; attempt++) {
      await this.#fail({ ...failure, correlationId, retry: { attempt, maxAttempts, after: RETRY_SECONDS } });
      if (attempt === maxAttempts) return false;
      await new Promise((resolve) => {
        setTimeout(resolve, RETRY_SECONDS * 1000);
        this.#wake.addEventListener("wake", resolve, { once: true });
      });
    }
    await this.recover({ correlationIds: [correlationId] });
    return true;
  }

  /** @param {object[]} failures */
  #fail(...failures) {
    return this.#publish(failures.map((failure) => ({ failure: { scope: this.#scope, ...failure } })));
  }

  /** @param {object[]} records */
  async #publish(records) {
    const response = await fetch("v1/records?service=chat", { method: "POST", body: JSON.stringify(records) });
    if (!response.ok) throw new Error((await response.json()).message);
  }
}
