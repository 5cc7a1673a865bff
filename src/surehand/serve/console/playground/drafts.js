// What was typed for each skill, with its key and its last outcome. It outlasts a reload of the page or of the skill,
// since a write that is repeated under a new key acts twice.

import { parse, stored } from "../api.js";
import { session } from "../session.js";

const SECRET_NAME = /(password|passwd|secret|token|api[_-]?key|密码)["']?\s*:/i;
const drafts = new Map();
const nameOf = (skill) => `draft ${JSON.stringify([session.me.tenant, session.me.user, skill.name])}`;

/**
 * A draft has `mode`, the JSON text of the `form`, the `raw` text, the `key`, and the text that was `sent` under it.
 * Its `outcome` has the `result`, or `lost` if no reply was seen to what was sent `at` a time, or `callId` if the
 * result was too large to keep.
 */
export function draftOf(skill) {
  if (!drafts.has(skill.name)) {
    const kept = stored.get(nameOf(skill));
    drafts.set(skill.name, kept ? parse(kept) : { mode: "form", form: "{}", raw: "", copied: "", key: newKey() });
  }
  return drafts.get(skill.name);
}

export function save(skill, { mode, form, raw, copied, key, sent, outcome }) {
  const callId = outcome?.result?.call_id;
  const least = { mode: "form", form: "{}", raw: "", copied: "", key, outcome: callId ? { callId } : outcome };
  const typed = { ...least, mode, form, raw, copied, sent };
  // A browser may write this storage to disk, so nothing goes there that could hold a password.
  const isPrivate = holdsSecret(skill.parameters) || SECRET_NAME.test(form + raw);
  const choices = isPrivate ? [least] : [{ ...typed, outcome }, typed, least];
  choices.some((choice) => stored.set(nameOf(skill), JSON.stringify(choice)));
}

export function newKey() {
  const bytes = crypto.getRandomValues(new Uint8Array(8));
  return `console-${Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("")}`;
}

export const isSecret = (shape) => shape.format === "password" || shape.writeOnly || shape["x-sensitive"];

export function holdsSecret(schema) {
  return Boolean(schema && typeof schema === "object" && (isSecret(schema) || Object.values(schema).some(holdsSecret)));
}
