// A conversation with the skills: through the agent if the server has a model, and the dialogue if not.

import { post } from "../api.js";
import { fill, h } from "../dom.js";
import { t } from "../language.js";
import { mediaView } from "../media.js";
import { block, button, card, empty, failure, repairs, status } from "../parts.js";
import { link } from "../session.js";

export function chat() {
  const log = h("div.log", { role: "log", tabindex: 0, "aria-label": t("chat") });
  const input = h("input", { maxlength: 10000, autocomplete: "off", placeholder: t("say"), "aria-label": t("say") });
  let talk;

  function restart() {
    talk = { id: undefined, isBusy: false };
    fill(log, empty(t("noChat"), t("noChatHint")));
  }

  async function say(text) {
    const mine = talk;
    if (mine.isBusy) return;
    mine.isBusy = true;
    input.value = "";
    const answer = h("div.answer", h("span.muted", t("thinking")));
    log.querySelector(".empty")?.remove();
    log.append(...(text ? [h("p.said", text)] : []), answer);
    log.scrollTop = log.scrollHeight;
    try {
      const reply = await post("chat", { text, session_id: mine.id });
      mine.id = reply.session_id;
      fill(answer, replyView(reply, say));
    } catch (error) {
      fill(answer, failure(error));
    }
    mine.isBusy = false;
    log.scrollTop = log.scrollHeight;
  }

  const onsubmit = (event) => {
    event.preventDefault();
    if (input.value.trim()) say(input.value);
  };
  restart();
  const form = h("form.compose", { onsubmit }, input, h("button.plain", t("send")));
  const pane = card(t("chat"), button(t("newChat"), restart, "quiet"), log, form);
  pane.classList.add("chat");
  return pane;
}

function replyView({ text, state, skill, result, calls, trace_id }, say) {
  const made = calls ?? (result ? [{ ...result, skill }] : []);
  const id = trace_id ?? result?.call_id;
  return [
    made.map(callView),
    made.flatMap((call) => call.media ?? []).map(mediaView),
    text && h("p.prose", text),
    h(
      "div.line",
      state === "waiting" && [h("a", { href: link("attention") }, t("toAttention")), button(t("goOn"), () => say(""))],
      id && h("a.id", { href: link("traces", { id }) }, t("seeTrace")),
    ),
  ];
}

function callView(call) {
  const summary = h("summary", h("span.name", call.skill), status(call.error?.code ?? "ok"));
  return h("details", summary, h("div.stack", call.repairs.length > 0 && repairs(call.repairs), block(call.text)));
}
