// The jobs that run or wait, and those that have ended. Both lists keep up with the server.

import { get, pathOf, post } from "../api.js";
import { fill, h } from "../dom.js";
import { dated, t } from "../language.js";
import { mediaView } from "../media.js";
import { block, button, confirmed, failure, json, load, status } from "../parts.js";
import { link } from "../session.js";
import { item, list } from "./items.js";

const LIVE = 50;
const PAGE = 20;

/** `act` does a piece of work and reports on it. `update` reads the jobs again. */
export function jobLists(act) {
  const element = h("div.stack.wide");
  let views = new Map();
  let [shown, pages, turn] = ["", 1, 0];

  async function update() {
    const mine = ++turn;
    try {
      const [running, scheduled, past] = await Promise.all([live("running"), live("scheduled"), history(pages)]);
      if (mine === turn) draw(running, scheduled, past);
    } catch (error) {
      if (mine === turn) fill(element, failure(error, update));
      shown = "";
    }
  }

  function draw(running, scheduled, past) {
    const states = JSON.stringify([running, scheduled, past]);
    if (states === shown) return;
    shown = states;
    // A job that has not changed keeps its element, and so its focus. One that moved between the requests shows once.
    const [before, focused, seen] = [views, document.activeElement, new Set()];
    views = new Map();
    const viewsOf = (jobs) =>
      jobs.filter((job) => !seen.has(job.id) && seen.add(job.id)).map((job) => {
        const state = JSON.stringify(job);
        views.set(state, before.get(state) ?? (hasEnded(job) ? endedJob(job) : liveJob(job, act)));
        return views.get(state);
      });
    const older = () => {
      pages += 1;
      update();
    };
    const ended = list("history", viewsOf(past.jobs), past.hasMore && h("footer", button(t("older"), older)));
    const isCut = running.length === LIVE || scheduled.length === LIVE;
    const note = isCut && h("footer", h("span.muted", t("newestJobs", LIVE)));
    fill(element, list("jobs", viewsOf([...running, ...scheduled]), note), ended);
    if (element.contains(focused)) focused.focus({ preventScroll: true });
  }

  return { element, update };
}

const hasEnded = (job) => !["running", "scheduled"].includes(job.state);
const live = (state) => get("jobs", { state, limit: LIVE });

async function history(pages) {
  const jobs = [];
  let before, page;
  do {
    page = await get("jobs", { before, limit: PAGE });
    jobs.push(...page.filter(hasEnded));
    before = page.at(-1)?.id;
  } while (page.length === PAGE && --pages > 0);
  return { jobs, hasMore: page.length === PAGE };
}

function liveJob(job, act) {
  const { id, skill, state, progress, cron } = job;
  const cancel = async () => {
    const question = [block(json(job.arguments, 2)), h("p", t(cron ? "cancelScheduleHint" : "cancelHint"))];
    if (!(await confirmed(t("cancelTitle", skill), t("cancelJob"), question))) return;
    act(() => post(`${pathOf("jobs", id)}/cancel`), t("cancel done", skill));
  };
  const notes = [
    h("code", id),
    state === "running" ? t("started", dated(job.started ?? job.due)) : t("due", dated(job.due)),
    cron && h("code", cron),
    job.approval_id && t("approval_required"),
    progress?.total && h("progress", { value: progress.done, max: progress.total }),
    progress?.message,
  ];
  return item(job, notes, !job.cancelling && button(t("cancelJob"), cancel), status(job.cancelling ? "cancelling" : state));
}

function endedJob(job) {
  const trace = job.call_id && h("a", { href: link("traces", { id: job.call_id }) }, t("seeTrace"));
  const view = item(job, [h("code", job.id), job.ended && t("ended", dated(job.ended))], trace, status(job.state));
  if (job.state === "done") view.append(h("div.outcome", h("span.muted", t("result")), block(json(job.result))));
  else if (job.error) view.append(h("p.outcome.prose", job.error.message));
  if (json(job.result).includes("[media ")) {
    const media = h("div.outcome.line");
    const show = () => load(media, async () => (await get(pathOf("jobs", job.id))).media?.map(mediaView));
    view.append(fill(media, button(t("showMedia"), show)));
  }
  return view;
}
