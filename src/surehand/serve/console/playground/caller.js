// The arguments of one skill, as a form or as raw text, and the sending of them.

import { call, parse } from "../api.js";
import { fill, h } from "../dom.js";
import { t } from "../language.js";
import { badge, button, confirmed, empty, failure, switcher } from "../parts.js";
import { formOf } from "./fields.js";
import { resultView } from "./result.js";

export function caller(skill) {
  const fields = formOf(skill.parameters);
  const raw = h("textarea.code", { rows: 10, spellcheck: "false", "aria-label": t("rawText") });
  const rawPane = h("div.stack", { hidden: true }, raw, h("p.muted", t("rawHint")));
  const outcome = h("div", { "aria-live": "polite" }, empty(t("noResult"), t("noResultHint")));
  const writes = skill.effect !== "read";
  const shownKey = h("code");
  let key, sent, copied = "", isBusy = false;

  function newKey() {
    const bytes = crypto.getRandomValues(new Uint8Array(8));
    key = `console-${Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("")}`;
    sent = undefined;
    fill(shownKey, key);
  }

  function switchTo(mode) {
    if (mode === "raw" && raw.value === copied) raw.value = copied = indented(fields.read());
    rawPane.hidden = mode !== "raw";
    fields.element.hidden = mode === "raw";
  }

  async function send(event) {
    event.preventDefault();
    if (isBusy) return;
    const body = rawPane.hidden ? fields.read() : raw.value;
    if (writes && !(await confirmed(t("runTitle", skill.name), t("runIt"), h("p", t("writeWarning"))))) return;
    // The same arguments keep their key, so a repeat after a lost reply or an approval acts once.
    if (sent !== undefined && sent !== indented(body)) newKey();
    [sent, isBusy] = [indented(body), true];
    fill(outcome, h("div.loading", t("running")));
    try {
      fill(outcome, resultView(await call(skill.name, body, writes ? key : undefined)));
    } catch (error) {
      fill(outcome, h("div.section", failure(error), writes && h("p.muted", t("safeToRepeat"))));
    }
    isBusy = false;
    outcome.scrollIntoView({ block: "nearest" });
  }

  newKey();
  const onkeydown = (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && form.requestSubmit();
  const keyLine = h("div.line.key", h("span.muted", "Idempotency-Key"), shownKey, button(t("newKey"), newKey, "quiet"));
  const form = h(
    "form.section",
    { onsubmit: send, onkeydown },
    h("p.muted.prose.brief", skill.description),
    switcher(t("arguments"), [["form", t("form")], ["raw", t("rawText")]], "form", switchTo),
    fields.element,
    rawPane,
    writes && keyLine,
    h("div.line.run", h("button.primary", { title: "Ctrl + Enter" }, t("run")), writes && badge(t("writeNotice"), "warn")),
  );
  return { form, outcome };
}

/** Text that is not JSON stays as it is. */
function indented(text) {
  try {
    return JSON.stringify(parse(text), null, 2);
  } catch {
    return text;
  }
}
