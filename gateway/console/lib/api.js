// The gateway's API. The key stays in this tab, and is never sent by the browser of its own accord.

const KEY = "evenmatch.key";
const READ_MS = 20000;
const ROLES = ["read", "service", "operator"];

export class Refusal extends Error {
  /** A `status` of 0 is no answer at all. */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** The gateway, or something behind it, is down or busy. */
export const isOutage = (error) => [0, 429, 502, 503, 504].includes(error?.status);

export const session = {
  health: null,
  may: (role) => ROLES.indexOf(session.health?.role) >= ROLES.indexOf(role),
  signIn: (key) => sessionStorage.setItem(KEY, key),
  signOut() {
    sessionStorage.removeItem(KEY);
    session.health = null;
  },
  hasKey: () => sessionStorage.getItem(KEY) !== null,
};

/** A tag for templates: path`players/${name}` escapes the name. */
export function path(pieces, ...names) {
  return String.raw(pieces, ...names.map(encodeURIComponent));
}

export function withQuery(address, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== null && value !== undefined);
  return given.length ? `${address}?${new URLSearchParams(given)}` : address;
}

export const get = (address, query) =>
  ask(withQuery(address, query), { signal: AbortSignal.timeout(READ_MS) });
export const post = (address, body) => ask(address, { method: "POST", body: JSON.stringify(body) });
export const remove = (address, query) => ask(withQuery(address, query), { method: "DELETE" });

async function ask(address, options) {
  const headers = { "Content-Type": "application/json" };
  if (session.hasKey()) headers.Authorization = `Bearer ${sessionStorage.getItem(KEY)}`;
  let response;
  try {
    response = await fetch(`v1/${address}`, { ...options, headers });
  } catch {
    throw new Refusal(0, "The gateway does not answer.");
  }
  const answer = await response.json().catch(() => null);
  if (response.ok && answer) return answer;
  throw new Refusal(response.status, answer?.error ?? `The answer was ${response.status}.`);
}
