// Attention: approvals to give, unknown outcomes to settle, and jobs to follow or cancel.

import { fill, h } from "../dom.js";
import { t } from "../language.js";
import { button, load, notice, pauseClicks } from "../parts.js";
import { approval, list, unknownOutcome } from "./items.js";
import { jobLists } from "./jobs.js";
import { countWaiting } from "./waiting.js";

export function attention() {
  const lists = h("div.stack.wide");
  const jobs = jobLists(act);
  const news = h("div.news", { role: "status", tabindex: -1 });
  let shown, isBusy;

  // These lists never move by themselves: a click that was meant for one request must not land on another.
  function onPoll({ detail }) {
    if (!lists.isConnected) return removeEventListener("waiting", onPoll);
    jobs.update();
    if (shown && idsOf(detail) !== shown && !news.querySelector(".changed")) {
      news.append(h("div.notice.info.changed", h("span", t("changed")), button(t("refresh"), refresh)));
    }
  }

  function refresh() {
    fill(news).focus({ preventScroll: true });
    show();
  }

  async function show() {
    shown = undefined;
    await load(lists, async () => {
      const waiting = await countWaiting();
      shown = idsOf(waiting);
      return [
        list("approvals", waiting.approvals.map((each) => approval(each, act))),
        list("unknownOutcomes", waiting.unknown.map((each) => unknownOutcome(each, act))),
      ];
    });
    pauseClicks(lists);
  }

  async function act(work, done) {
    if (isBusy) return;
    isBusy = true;
    const [tone, text] = await work().then(() => ["good", done], (error) => ["bad", error.message]);
    const dismiss = h("button.quiet", { type: "button", "aria-label": t("dismiss"), onclick: () => fill(news) }, "×");
    fill(news, notice(tone, h("span", text), dismiss)).focus({ preventScroll: true });
    await show();
    isBusy = false;
  }

  addEventListener("waiting", onPoll);
  show();
  return h("div.narrow.stack.wide", lists, jobs.element, news);
}

function idsOf({ approvals, unknown }) {
  return JSON.stringify([approvals.map((each) => each.id), unknown.map((each) => [each.call_id, each.is_running])]);
}
