// The small pieces that all pages are made of.

import { fill, h, newId } from "./dom.js";
import { dated, t } from "./language.js";

const DOUBLE_CLICK_MS = 600;
const TONES = {
  good: ["ok", "done"],
  info: ["idempotent", "running", "scheduled", "submitted", "wasSettled", "replayed", "workflow"],
  warn: ["write", "warning", "deprecated", "approval_required", "outcome_unknown", "in_progress", "missed"],
  plain: ["read", "cancelled", "cancelling", "note", "stepSettled"],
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

/** Text with the characters spelt out that cannot be seen or that turn text around. */
export function spelt(text) {
  const escape = (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return text.replace(/\p{Cf}/gu, (character) => character.replace(/[^]/g, escape));
}

export const json = (value, indent) => spelt(JSON.stringify(value ?? null, null, indent));
export const whoIs = ({ tenant, user }) => [tenant, user].filter((name) => name != null).join(" / ");

/** Such as "Denied by li, Jan 1, 2027, 09:30". */
export function decision(what, { by, at }) {
  return [by ? t("byWhom", t(what), by) : t(what), at && dated(at)].filter(Boolean).join(t("comma"));
}

export function noSkills(me) {
  return h("div.card", me.has_skills ? empty(t("noSkills"), t("noSkillsHint")) : empty(t("noneLoaded"), t("noneLoadedHint")));
}

/** Where there is no room for columns, each cell stands under the last, with its header beside it. */
export function table(headers, rows) {
  const head = h("tr", headers.map((header) => h("th", { scope: "col" }, header)));
  const body = rows.map((cells) => h("tr", cells.map((cell, at) => h("td", { "data-header": headers[at] }, cell))));
  return h("div.scroll.table", h("table", h("thead", head), h("tbody", body)));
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

/** Have the buttons in `scope` ignore clicks for a moment. The second half of a double click was not aimed at them. */
export function pauseClicks(scope) {
  for (const each of scope.querySelectorAll("button:not([autofocus])")) {
    clearTimeout(each.pause);
    each.setAttribute("aria-disabled", true);
    each.pause = setTimeout(() => each.removeAttribute("aria-disabled"), DOUBLE_CLICK_MS);
  }
}

function ignoreIfPaused(event) {
  if (!event.target.closest?.("button[aria-disabled]")) return;
  event.preventDefault();
  event.stopPropagation();
}
addEventListener("click", ignoreIfPaused, { capture: true });

/**
 * Ask before something that cannot be undone. The focus starts on the way out.
 * If `work` is given, it runs on a yes, and while it fails the dialog stays open and says why.
 */
export function confirmed(title, action, question, work) {
  return new Promise((resolve) => {
    const [id, refusal] = [newId(), h("div")];
    const yes = button(action, agree, "primary");
    const back = h("button.plain", { type: "button", autofocus: true, onclick: () => dialog.close() }, t("back"));
    const dialog = h("dialog", { "aria-labelledby": id }, h("h2", { id }, title), question, refusal, h("div.actions", back, yes));

    async function agree() {
      yes.disabled = true;
      try {
        await work?.();
        dialog.close("yes");
      } catch (error) {
        fill(refusal, failure(error));
        yes.disabled = false;
      }
    }

    dialog.addEventListener("close", () => {
      dialog.remove();
      pauseClicks(document.querySelector("main"));
      resolve(dialog.returnValue === "yes");
    });
    document.body.append(dialog);
    dialog.showModal();
    pauseClicks(dialog);
  });
}

/** A question belongs to the page that asked it. When that goes, the answer is no. */
export function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}
