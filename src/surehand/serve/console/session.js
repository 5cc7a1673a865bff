// What every page knows: the caller and their skills. And the addresses of pages.

import { get, queryOf } from "./api.js";

export const session = { me: null, skills: [] };

export const hasRole = (role) => session.me.roles.includes(role);
export const skillNamed = (name) => session.skills.find((skill) => skill.name === name);

/** Ask the server again, and say whether the skills have changed. */
export async function refresh() {
  const me = await get("me");
  const changed = me.revision !== session.me?.revision;
  if (changed) session.skills = (await get("skills")).sort((a, b) => a.name.localeCompare(b.name));
  session.me = me;
  return changed;
}

export const link = (page, query) => `#/${page}?${queryOf(query)}`.replace(/\?$/, "");

export function place() {
  const [, page, query] = location.hash.match(/^#\/(\w+)\??(.*)/) ?? [];
  return { page, query: Object.fromEntries(new URLSearchParams(query)) };
}

/** Note a change within a page in its address, so that it can be reloaded or passed on. */
export const remember = (page, query) => history.replaceState(null, "", link(page, query));
