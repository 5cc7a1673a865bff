// What a call gave back: its outcome, its repairs, its value, and the text that a model would read.

import { h } from "../dom.js";
import { number, t } from "../language.js";
import { mediaView } from "../media.js";
import { badge, block, json, notice, repairs, section, status, toneOf } from "../parts.js";
import { link } from "../session.js";

/** `oldCode` says that a file did not load at the time, so that what ran may not be what is on the disk. */
export function resultView({ ok, error, value, media, text, message, call_id, replayed, repairs: made }, oldCode) {
  const needsPerson = ["approval_required", "outcome_unknown"].includes(error?.code);
  const trace = h("a.id.last", { href: link("traces", { id: call_id }), title: t("seeTraces") }, call_id);
  const mark = ok && oldCode ? badge(t("okOldCode"), "warn") : status(error?.code ?? "ok");
  const read = block(text);
  read.classList.add("model-text");
  return [
    h(
      "div.section",
      h("div.line", mark, replayed && status("replayed"), trace),
      oldCode && notice("warn", t("oldCodeHint")),
      replayed && h("p.muted", t("replayedHint")),
      message && h("p.prose", message),
      error && notice(toneOf(error.code), h("span.prose", error.message)),
      needsPerson && h("a", { href: link("attention") }, t("toAttention")),
    ),
    made.length > 0 && section(t("repairs"), repairs(made)),
    ok && section(t("value"), media?.map(mediaView), block(json(value, 2))),
    section([t("modelReads"), h("span.muted", t("characters", number([...text].length)))], read),
  ];
}
