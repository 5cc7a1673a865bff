// One trace: the model's turns on the left, the calls of skills on the right, and their times between them.

import { fill, h } from "../dom.js";
import { duration, number, second, t } from "../language.js";
import { badge, block, decision, facts, json, notice, repairs, spelt, status, toneOf, whoIs } from "../parts.js";
import { link } from "../session.js";

// The sentences that the agent records, for a reader of either language.
const DEEDS = [
  [/^called (.*)$/s, "didCall"],
  [/^answered although (.*) had failed$/s, "didAnswerAnyway", "warn"],
  [/^answered with no skill having run$/, "didAnswerAlone"],
  [/^answered$/, "didAnswer"],
  [/^gave no reply$/, "didNotReply", "bad"],
];

export function lanes() {
  const names = h("div.row", h("span.turn", t("model")), h("span.time", t("timeline")), h("span.call", t("skillCalls")));
  return h("div.trace.lanes", { "aria-hidden": "true" }, h("span", t("trace")), names);
}

/** The record whose id is `opened` shows its details from the start. */
export function traceView({ id, size, records }, opened) {
  const rows = records.map((record) => {
    const end = millisecondsOf(record.timestamp);
    return { record, start: end - record.duration_ms, end };
  });
  rows.sort((one, other) => one.start - other.start);
  const start = rows[0]?.start ?? Date.now();
  // A call by itself is drawn against one second, or every such bar would be full.
  const length = Math.max(...rows.map((row) => row.end - start), rows.length === 1 ? 1000 : 0.001);

  const views = nested(rows).map(({ record, ...row }) => {
    const bar = h(`span.span.${record.turn ? "model" : toneOf(row.outcome)}`);
    bar.style.setProperty("--start", (row.start - start) / length);
    bar.style.setProperty("--length", record.duration_ms / length);
    const time = h("span.time", h("span.track", bar), h("span.took", duration(record.interrupted ? null : record.duration_ms)));
    const cell = record.turn ? turnView(record) : callView(record, row);
    const body = h("div.more");
    const ontoggle = () => body.firstChild || fill(body, detailsOf(record));
    const view = h("details", { ontoggle, open: record.call_id === opened }, h("summary.row", cell, time), body);
    return { view, record, depth: row.depth };
  });
  const href = link("traces", { id });
  const about = h("div.about", h("a", { href, title: id }, second(start)), h("span.muted.clipped", whoIs(records[0] ?? {})));
  const cut = size > records.length && h("a.cut", { href }, t("lastOf", number(records.length), number(size)));
  return h("li.trace", about, h("div", cut, withPrograms(views)));
}

/** The rows with their `depth`, each followed by its children. One whose parent is not here stands at the top level. */
function nested(rows) {
  const ids = new Set(rows.map(({ record }) => record.call_id));
  const children = Map.groupBy(rows, ({ record }) => (ids.has(record.parent_id) ? record.parent_id : null));
  const under = (id, depth) => {
    const found = children.get(id) ?? [];
    children.delete(id);
    return found.flatMap((row) => {
      const inner = under(row.record.call_id, depth + 1);
      return [{ ...row, depth, outcome: outcomeOf(row.record, inner) }, ...inner];
    });
  };
  return under(null, 0);
}

/** A call that only submitted a job cannot say how that ended. One that stopped at a step in doubt shares its fate. */
function outcomeOf(record, inner) {
  if (record.job_id) return "submitted";
  const isSettled = inner.some((row) => row.record.settled) && !inner.some((row) => row.outcome === "outcome_unknown");
  return record.outcome === "outcome_unknown" && isSettled ? "stepSettled" : record.outcome;
}

/** The rows' views. A call to `run_code` has its program as a block, beside the calls that it made. */
function withPrograms(rows) {
  const views = [];
  while (rows.length) {
    const { view, record, depth } = rows.shift();
    views.push(view);
    if (record.skill !== "run_code" || typeof record.arguments?.code !== "string") continue;
    const end = rows.findIndex((row) => row.depth <= depth);
    const calls = rows.splice(0, end < 0 ? rows.length : end);
    views.push(h("div.program", block(spelt(record.arguments.code)), h("div", calls.map((call) => call.view))));
  }
  return views;
}

/** `Date` drops the microseconds, and they tell the order of quick calls. */
const millisecondsOf = (time) => Date.parse(time) + Number(`0.${time.match(/\.\d{3}(\d+)/)?.[1] ?? 0}`);

function turnView({ turn }) {
  const [pattern, key, tone = "plain"] = DEEDS.find(([each]) => each.test(turn.did)) ?? [];
  return h(
    "span.turn",
    turn.request && h("q.clipped", turn.request),
    h(`span.deed.clipped.${tone}`, pattern ? t(key, turn.did.match(pattern)[1]) : turn.did),
    turn.said && h("span.muted.clipped", turn.said),
  );
}

function callView(record, { depth, outcome }) {
  const marks = [
    record.repairs.length > 0 && badge(t("repaired"), "info"),
    record.replay_of && status("replayed"),
    record.settled && status("wasSettled"),
    status(outcome),
  ];
  const given = h("code.muted.clipped", record.arguments != null && argumentsOf(record));
  const view = h("span.call", h("span.line", h("span.name.clipped", record.skill), given, marks));
  if (approvalOf(record)) view.append(h("span.muted.clipped", approvalOf(record)));
  if (record.error) view.append(h("span.muted.clipped", record.error));
  view.style.setProperty("--depth", depth);
  return view;
}

/** One that was waiting at the time may have been decided since, so nothing is said of it. */
const approvalOf = ({ approval }) => approval && approval.state !== "pending" && decision(approval.state, approval);

/** Arguments that were refused are kept as the text that was sent. */
const argumentsOf = ({ arguments: given }, indent) => (typeof given === "string" ? given : json(given, indent));

function detailsOf(record) {
  const { turn, exception } = record;
  const code = (text) => text && h("code", text);
  return facts([
    [t("error"), record.error && notice(toneOf(record.outcome), h("span.prose", record.error))],
    [t("approval"), approvalOf(record)],
    [t("wasSettled"), record.settled && decision(record.settled.happened ? "foundDone" : "foundNotDone", record.settled)],
    [t("raised"), exception && code(exception.type + (exception.file ? ` ${exception.file}:${exception.line}` : ""))],
    [t("userSaid"), turn?.request && h("p.prose", turn.request)],
    [t("modelSaid"), turn?.said && h("p.prose", turn.said)],
    [t("model"), turn?.model],
    [t("tokens"), turn && t("inAndOut", number(turn.input_tokens), number(turn.output_tokens))],
    [t("skill"), !turn && [record.skill, record.version && ` v${record.version}`]],
    [t("arguments"), record.arguments != null && block(argumentsOf(record, 2))],
    [t("repairs"), record.repairs.length > 0 && repairs(record.repairs)],
    [t("job"), record.job_id && h("a.id", { href: link("attention") }, record.job_id)],
    [t("callId"), code(record.call_id)],
    [t("key"), code(record.key)],
    [t("replayOf"), record.replay_of && h("a.id", { href: link("traces", { id: record.replay_of }) }, record.replay_of)],
    [t("session"), code(record.session_id)],
  ]);
}
