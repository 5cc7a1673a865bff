// The small pieces that all pages are made of.

import { fill, h, newId } from "./dom.js";
import { t } from "./language.js";

const TONES = {
  good: ["ok", "done"],
  info: ["idempotent", "running", "scheduled", "replayed", "workflow"],
  warn: ["write", "warning", "deprecated", "approval_required", "outcome_unknown", "in_progress", "missed"],
  plain: ["read", "cancelled", "cancelling", "note"],
};

export const toneOf = (code) => Object.keys(TONES).find((tone) => TONES[tone].includes(code)) ?? "bad";
export const badge = (text, tone = "plain") => h(`span.badge.${tone}`, text);
export const status = (code) => h(`span.badge.${toneOf(code)}`, { title: code }, t(code));
export const notice = (tone, ...children) => h(`div.notice.${tone}`, children);
export const empty = (title, hint) => h("div.empty", h("strong", title), hint && h("p", hint));
export const button = (text, onclick, kind = "plain") => h(`button.${kind}`, { type: "button", onclick }, text);
export const section = (title, ...children) => h("section.section", h("h3", title), children);

export function card(title, tools, ...children) {
  const id = newId();
  return h("section.card", { "aria-labelledby": id }, h("header", h("h2", { id }, title), tools), children);
}

/** A block of text that can be scrolled by keyboard. */
export const block = (text) => h("pre", { tabindex: 0 }, text);

/** JSON, with the characters spelt out that cannot be seen or that turn text around. */
export function json(value, indent) {
  const escape = (text) => text.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
  return JSON.stringify(value ?? null, null, indent).replace(/\p{Cf}/gu, escape);
}

export function table(headers, rows) {
  const head = h("tr", headers.map((header) => h("th", { scope: "col" }, header)));
  const body = rows.map((cells) => h("tr", cells.map((cell) => h("td", [cell]))));
  return h("div.scroll", h("table", h("thead", head), h("tbody", body)));
}

export function facts(pairs) {
  return h("dl.facts", pairs.map(([name, value]) => (value ? [h("dt", name), h("dd", [value])] : null)));
}

export function labelled(text, control) {
  control.id = newId();
  return h("div.labelled", h("label", { for: control.id }, text), control);
}

/** `options` are pairs of a value and its text. */
export function select(options, chosen, onchange) {
  const items = options.map(([value, text]) => h("option", { value, selected: value === chosen }, text));
  return h("select", { onchange: (event) => onchange?.(event.target.value) }, items);
}

/** A row of buttons of which one is pressed. */
export function switcher(label, options, chosen, onchange) {
  const buttons = options.map(([value, text]) => {
    const onclick = (event) => {
      for (const each of buttons) each.setAttribute("aria-pressed", each === event.currentTarget);
      onchange(value);
    };
    return h("button", { type: "button", "aria-pressed": String(value === chosen), onclick }, text);
  });
  return h("div.switcher", { role: "group", "aria-label": label }, buttons);
}

export function repairs(made) {
  const value = (repair, side) => (repair.before != null || repair.after != null) && h("code", json(repair[side]));
  return table(
    [t("field"), t("repairKind"), t("sent"), t("readAs")],
    made.map((each) => [h("code", each.field || t("wholeText")), each.kind, value(each, "before"), value(each, "after")]),
  );
}

/** Fill `target` with what `make` gives, and show the wait or the failure. Of two loads, the later one wins. */
export async function load(target, make) {
  const turn = (target.turn = Symbol());
  if (!target.firstChild) fill(target, h("div.loading", { role: "status" }, t("loading")));
  target.setAttribute("aria-busy", true);
  const content = await make().catch((error) => failure(error, () => load(target, make)));
  if (target.turn === turn) fill(target, content).removeAttribute("aria-busy");
}

export function failure(error, retry) {
  return h("div.notice.bad", { role: "alert" }, h("span", error.message), retry && button(t("retry"), retry));
}

/** Ask before something that cannot be undone. The focus starts on the way out. */
export function confirmed(title, action, ...children) {
  return new Promise((resolve) => {
    const id = newId();
    const back = h("button.plain", { type: "button", autofocus: true, onclick: () => dialog.close() }, t("back"));
    const actions = h("div.actions", back, button(action, () => dialog.close("yes"), "primary"));
    const dialog = h("dialog", { "aria-labelledby": id }, h("h2", { id }, title), children, actions);
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    });
    document.body.append(dialog);
    dialog.showModal();
  });
}
