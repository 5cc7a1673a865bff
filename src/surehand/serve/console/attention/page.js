// Attention: approvals to give, unknown outcomes to settle, and jobs to cancel.

import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { t } from "../language.js";
import { badge, button, card, empty, failure, load, notice } from "../parts.js";
import { approval, job, unknownOutcome } from "./items.js";
import { countWaiting } from "./waiting.js";

const JOBS = 50;

export function attention() {
  const lists = h("div.stack.wide");
  const news = h("div", { role: "status", tabindex: -1 });
  let shown;

  // The lists never move by themselves: a click that was meant for one request must not land on another.
  function hint({ detail }) {
    if (!lists.isConnected) return removeEventListener("waiting", hint);
    if (shown && idsOf(detail) !== shown && !news.querySelector("button")) {
      fill(news, notice("info", h("span", t("changed")), button(t("refresh"), refresh)));
    }
  }

  function refresh() {
    fill(news).focus();
    show();
  }

  function show() {
    shown = undefined;
    load(lists, async () => {
      const [waiting, jobs] = await Promise.all([countWaiting(), jobsOf(act)]);
      shown = idsOf(waiting);
      return [
        list("approvals", waiting.approvals.map((each) => approval(each, act))),
        list("unknownOutcomes", waiting.unknown.map((each) => unknownOutcome(each, act))),
        jobs,
      ];
    });
  }

  async function act(work, done) {
    if (lists.inert) return;
    lists.inert = true;
    try {
      await work();
      fill(news, notice("good", done));
    } catch (error) {
      fill(news, failure(error));
    }
    lists.inert = false;
    news.focus();
    show();
  }

  addEventListener("waiting", hint);
  show();
  return h("div.narrow", news, lists);
}

const idsOf = ({ approvals, unknown }) => JSON.stringify([approvals.map((a) => a.id), unknown.map((u) => u.call_id)]);

function list(name, items, ...more) {
  const title = [t(name), items.length > 0 && badge(items.length)];
  const body = items.length ? h("ul.items", items) : empty(t(`${name} none`));
  return card(title, h("span.muted", t(`${name} hint`)), body, more);
}

async function jobsOf(act) {
  try {
    const found = await Promise.all(["running", "scheduled"].map((state) => get("jobs", { state, limit: JOBS })));
    const cut = found.some((jobs) => jobs.length === JOBS) && h("footer", h("span.muted", t("newestJobs", JOBS)));
    return list("jobs", found.flat().map((each) => job(each, act)), cut);
  } catch (error) {
    return card(t("jobs"), null, h("div.section", failure(error)));
  }
}
