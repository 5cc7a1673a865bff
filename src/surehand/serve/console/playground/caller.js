// The arguments of one skill, as a form or as raw text, and the sending of them.

import { call, get, parse } from "../api.js";
import { fill, h } from "../dom.js";
import { t } from "../language.js";
import { badge, block, button, confirmed, empty, notice, spelt, switcher } from "../parts.js";
import { link, refresh, session } from "../session.js";
import { draftOf, holdsSecret, newKey, save } from "./drafts.js";
import { formOf } from "./fields.js";
import { resultView } from "./result.js";

const RECOVER_MS = 5 * 60_000;
const LOOK_MS = 1000;

export function caller(skill) {
  const draft = draftOf(skill);
  const writes = skill.effect !== "read";
  const fields = formOf(skill.parameters, parse(draft.form));
  const raw = h("textarea.code", { rows: 10, spellcheck: "false", "aria-label": t("rawText") }, draft.raw);
  const rawPane = h("div.stack", raw, h("p.muted", t("rawHint")));
  const outcome = h("div", { "aria-live": "polite" });
  const shownKey = h("code");

  // A call may end after the skill was reloaded. It then draws on the newest page.
  draft.draw = () => {
    rawPane.hidden = draft.mode !== "raw";
    fields.element.hidden = draft.mode === "raw";
    fill(shownKey, draft.key);
    fill(outcome, outcomeView());
    fields.showIssues(draft.mode === "form" ? (draft.outcome?.result?.error?.issues ?? []) : []);
  };

  function change(changes) {
    save(skill, Object.assign(draft, changes));
    draft.draw();
  }

  function noteTyping() {
    save(skill, Object.assign(draft, { form: fields.read(), raw: raw.value }));
  }

  function switchTo(mode) {
    if (mode === "raw" && raw.value === draft.copied) raw.value = draft.copied = indented(fields.read());
    change({ mode, raw: raw.value });
  }

  function outcomeView() {
    if (draft.isBusy) return h("div.loading", t("running"));
    if (!draft.outcome) return empty(t("noResult"), t("noResultHint"));
    const { result, oldCode, callId, refusal } = draft.outcome;
    if (result) return resultView(result, oldCode);
    if (callId) return h("div.section", h("p", t("notKept")), h("a", { href: link("traces", { id: callId }) }, t("seeTrace")));
    if (refusal) return h("div.section", notice("bad", refusal));
    const again = writes && draft.sent !== undefined && button(t("askAgain"), () => send(draft.sent));
    return h("div.section", notice("warn", h("span", t("noReply")), again), again && h("p.muted", t("safeToRepeat")));
  }

  async function submit(event) {
    event.preventDefault();
    if (draft.isBusy) return;
    const body = draft.mode === "form" ? fields.read() : raw.value;
    const hidesSecrets = draft.mode === "form" && holdsSecret(skill.parameters);
    const shown = block(spelt(indented(hidesSecrets ? fields.read({ masked: true }) : body)));
    if (writes && !(await confirmed(t("runTitle", skill.name), t("runIt"), [shown, h("p", t("writeWarning"))]))) return;
    // The same arguments keep their key, so a repeat after a lost reply or an approval acts once.
    if (draft.sent !== undefined && indented(draft.sent) !== indented(body)) draft.key = newKey();
    await send(body);
    (form.querySelector("[aria-invalid]") ?? outcome).scrollIntoView({ block: "nearest" });
  }

  async function send(body) {
    change({ sent: body, isBusy: true, outcome: { lost: true, at: Date.now() } }); // What a reload finds before the reply.
    let ended;
    try {
      ended = { result: await call(skill.name, body, writes ? draft.key : undefined) };
      await refresh().catch(() => {}); // A file may have broken since the last poll.
      ended.oldCode = session.me.broken_files > 0;
    } catch (error) {
      ended = error.status < 500 ? { refusal: error.message } : { lost: true };
    }
    change({ isBusy: false, outcome: ended });
  }

  /** After a reload, wait for the write's record. Only a success is asked for again, since that is sure to be replayed. */
  async function recover(awaited) {
    const isAwaited = () => draft.outcome === awaited && draft.sent !== undefined && Date.now() - awaited.at < RECOVER_MS;
    while (isAwaited()) {
      const traces = await get("traces", { skill: skill.name, user: session.me.user }).catch(() => []);
      const records = traces.flatMap((trace) => trace.records);
      const hasSucceeded = records.some(({ key, outcome }) => key === draft.key && outcome === "ok");
      if (!outcome.isConnected) return;
      if (hasSucceeded && isAwaited()) return send(draft.sent);
      await new Promise((resolve) => setTimeout(resolve, LOOK_MS));
    }
  }

  const onkeydown = (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && form.requestSubmit();
  const renew = button(t("newKey"), () => draft.isBusy || change({ key: newKey(), sent: undefined }), "quiet");
  const form = h(
    "form.section",
    { onsubmit: submit, onkeydown, oninput: noteTyping, onclick: noteTyping },
    h("p.muted.prose.brief", skill.description),
    switcher(t("arguments"), [["form", t("form")], ["raw", t("rawText")]], draft.mode, switchTo),
    fields.element,
    rawPane,
    writes && h("div.line.key", h("span.muted", "Idempotency-Key"), shownKey, renew),
    h("div.line.run", h("button.primary", { title: "Ctrl + Enter" }, t("run")), writes && badge(t("writeNotice"), "warn")),
  );
  change();
  if (writes && draft.outcome?.lost && !draft.isBusy) recover(draft.outcome);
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
