// Scopes are paths, such as `acme/chat7`. The empty one is the whole service.

/** The scope as the gateway spells it. A tenant's id may be a number. */
export function tidyScope(scope: unknown): string {
  const parts = String(scope ?? "").split("/");
  return parts
    .map((part) => part.trim())
    .filter((part) => part !== "")
    .join("/");
}

/** For `acme/chat7`: the whole service, `acme` and `acme/chat7`. */
export function atAndAbove(scope: string): string[] {
  const parts = scope === "" ? [] : scope.split("/");
  return ["", ...parts.map((_, index) => parts.slice(0, index + 1).join("/"))];
}
