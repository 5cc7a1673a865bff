// Traces: filters, charts, and the timeline.

import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { t } from "../language.js";
import { button, empty, failure, labelled, load, select, switcher } from "../parts.js";
import { hasRole, remember, session } from "../session.js";
import { charts } from "./charts.js";
import { lanes, traceView } from "./timeline.js";

const PAGE = 25;
const RANGES = { hour: [60, 60], day: [1800, 48], week: [4 * 3600, 42], month: [86400, 30] }; // Seconds a step; steps.
const OUTCOMES = (
  "ok error invalid_arguments failed forbidden approval_required rate_limited timeout outcome_unknown unavailable " +
  "not_found unknown_skill conflict in_progress too_large internal cancelled"
).split(" ");

export function traces(query) {
  const wanted = { ...query, range: Object.hasOwn(RANGES, query.range) ? query.range : "day" };
  const [figures, timeline] = [h("div.charts"), h("div")];

  function show(change) {
    const { skill, user, tenant, outcome, id, range } = Object.assign(wanted, change);
    remember("traces", wanted);
    const span = spanOf(range);
    figures.hidden = Boolean(id);
    if (!id) load(figures, async () => charts(await get("traces/chart", { skill, user, tenant, outcome, ...span }), span));
    load(timeline, () => pages(id ? { id } : { skill, user, tenant, outcome, since: span.since }));
  }

  const choose = (name, options) => {
    const all = [["", t("all")], ...options];
    return labelled(t(name), select(all, wanted[name], (value) => show({ [name]: value })));
  };
  const type = (name, placeholder) => {
    const onchange = (event) => show({ [name]: event.target.value.trim() });
    const onsearch = (event) => event.target.value || onchange(event); // The button that clears it.
    return labelled(t(name), h("input", { type: "search", value: wanted[name], placeholder, onchange, onsearch }));
  };
  const skillFilter = h("div.labelled");
  const offerSkills = (names) => {
    const offered = [...new Set([...names, wanted.skill])].filter(Boolean).sort((a, b) => a.localeCompare(b));
    fill(skillFilter, choose("skill", offered.map((name) => [name, name])));
  };
  offerSkills(session.skills.map((skill) => skill.name));
  if (hasRole("operator")) get("traces/skills").then(offerSkills, () => {}); // The timeline reports a failure.
  const ranges = Object.keys(RANGES).map((range) => [range, t(range)]);
  const filters = h(
    "div.filters",
    skillFilter,
    choose("outcome", OUTCOMES.map((code) => [code, t(code === "error" ? "anyError" : code)])),
    hasRole("operator") && session.me.tenant == null && type("tenant", t("all")),
    hasRole("operator") && type("user", t("everybody")),
    type("id", t("idHint")),
    h("div.line.last", switcher(t("range"), ranges, wanted.range, (range) => show({ range })), button(t("refresh"), () => show())),
  );
  show();
  return [filters, figures, h("section.card", { "aria-label": t("timeline") }, lanes(), timeline)];
}

/** Steps begin on the round hours and days of the reader's clock, and the last one holds the present. */
function spanOf(range) {
  const [seconds, steps] = RANGES[range];
  const offset = new Date().getTimezoneOffset() * 60;
  const last = Math.floor((Date.now() / 1000 - offset) / seconds) * seconds + offset;
  return { since: new Date((last - (steps - 1) * seconds) * 1000).toISOString(), seconds, steps };
}

async function pages(query) {
  const [list, footer] = [h("ol.traces"), h("footer")];

  async function more(before) {
    const found = await get("traces", { ...query, before, limit: PAGE });
    const views = found.map((trace) => traceView(trace, query.id));
    list.append(...views);
    const older = () => {
      fill(footer, h("span.muted", t("loading")));
      more(found.at(-1).number).catch((error) => fill(footer, failure(error, older)));
    };
    const end = h("span.muted", t("traceCount", list.children.length));
    fill(footer, found.length === PAGE ? button(t("older"), older) : end);
    if (before) views[0]?.querySelector("a").focus();
  }

  await more();
  return list.firstChild ? [list, footer] : empty(t("noTraces"), t("noTracesHint"));
}
