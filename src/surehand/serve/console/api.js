// Requests to the HTTP door, with the token of this tab.

import { t } from "./language.js";

const ROOT = new URL("..", import.meta.url); // The app may be mounted under a prefix.
const PREFIX = `surehand ${ROOT.pathname} `;

/** What this tab keeps. `set` says whether there was room. */
export const stored = {
  get: (name) => sessionStorage.getItem(PREFIX + name),
  set(name, text) {
    try {
      sessionStorage.setItem(PREFIX + name, text);
      return true;
    } catch {
      return false;
    }
  },
  clear() {
    for (const name of Object.keys(sessionStorage)) if (name.startsWith(PREFIX)) sessionStorage.removeItem(name);
  },
};

export const token = {
  get: () => stored.get("token"),
  set: (text) => stored.set("token", text),
  forget: () => sessionStorage.removeItem(`${PREFIX}token`),
};

export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export const get = (path, query) => request(`${path}?${queryOf(query)}`);
export const post = (path, data = {}) => request(path, { method: "POST", body: JSON.stringify(data) });

/** A call that failed is a result too, and is returned. A person types each, so each is a conversation of its own. */
export function call(skill, body, key) {
  const headers = { "Surehand-Session": `console-${Date.now()}`, ...(key && { "Idempotency-Key": key }) };
  return request(pathOf("skills", skill), { method: "POST", body, headers });
}

/** Trade a one-time code from `surehand dev` for its token. */
export async function redeem(code) {
  token.set((await request("sign-in", { method: "POST", headers: { "X-Code": code } })).token);
}

export const pathOf = (resource, name) => `${resource}/${encodeURIComponent(name)}`;

export function queryOf(query = {}) {
  return new URLSearchParams(Object.entries(query).filter(([, value]) => value != null && value !== ""));
}

/** A number that JavaScript would round, such as a long id, keeps its digits. */
export function parse(text) {
  return JSON.parse(text, (_, value, found) => {
    const isRounded = Number.isInteger(value) && !Number.isSafeInteger(value);
    return isRounded && found ? JSON.rawJSON(found.source) : value;
  });
}

async function request(path, options = {}) {
  const headers = { ...options.headers, ...(token.get() && { Authorization: `Bearer ${token.get()}` }) };
  let response, data;
  try {
    response = await fetch(new URL(path, ROOT), { ...options, headers });
    data = parse(await response.text());
  } catch {
    throw new Refusal(t("unreachable"), response?.status);
  }
  if (response.ok || data?.call_id) return data;
  if (response.status === 401) dispatchEvent(new Event("signedout"));
  throw new Refusal(data?.error?.message ?? t("unreachable"), response.status);
}
