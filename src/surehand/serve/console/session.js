// What every page knows: the caller and their skills. And the addresses of pages.

import { get, queryOf } from "./api.js";

export const session = { me: null, skills: [], hasChanged: false };

export const hasRole = (role) => session.me.roles.includes(role);
export const skillNamed = (name) => session.skills.find((skill) => skill.name === name);

/** Ask the server again. If the skills are new, `hasChanged` is set until a page has been drawn with them. */
export async function refresh() {
  const me = await get("me");
  if (me.revision !== session.me?.revision) {
    const rank = (skill) => Number(skill.name === "read_result"); // The server adds it, so it comes last.
    session.skills = (await get("skills")).sort((a, b) => rank(a) - rank(b) || a.name.localeCompare(b.name));
    if (session.skills.every(rank)) session.skills = []; // Alone, it has nothing to read.
    session.hasChanged = true;
  }
  session.me = me;
  dispatchEvent(new Event("refreshed"));
}

export const link = (page, query) => `#/${page}?${queryOf(query)}`.replace(/\?$/, "");

export function place() {
  const [, page, query] = location.hash.match(/^#\/(\w+)\??(.*)/) ?? [];
  return { page, query: Object.fromEntries(new URLSearchParams(query)) };
}

/** Note a change within a page in its address, so that it can be reloaded or passed on. */
export const remember = (page, query) => history.replaceState(null, "", link(page, query));
