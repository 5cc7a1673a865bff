// One trace: the model's turns on the left, the calls of skills on the right, and their times between them.

import { fill, h } from "../dom.js";
import { duration, number, second, t } from "../language.js";
import { badge, block, facts, json, notice, repairs, status, toneOf } from "../parts.js";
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
  const parents = new Map(records.map((record) => [record.call_id, record.parent_id]));
  const depthOf = (id) => (parents.get(id) ? 1 + depthOf(parents.get(id)) : 0);
  rows.sort((one, other) => one.start - other.start);
  const start = rows[0]?.start ?? Date.now();
  // A call by itself is drawn against one second, or every such bar would be full.
  const length = Math.max(...rows.map((row) => row.end - start), rows.length === 1 ? 1000 : 0.001);

  const views = rows.map(({ record, ...row }) => {
    const bar = h(`span.span.${record.turn ? "model" : toneOf(record.outcome)}`);
    bar.style.setProperty("--start", (row.start - start) / length);
    bar.style.setProperty("--length", record.duration_ms / length);
    const time = h("span.time", h("span.track", bar), h("span.took", duration(record.duration_ms)));
    const cell = record.turn ? turnView(record) : callView(record, depthOf(record.call_id));
    const body = h("div.more");
    const ontoggle = () => body.firstChild || fill(body, detailsOf(record));
    return h("details", { ontoggle, open: record.call_id === opened }, h("summary.row", cell, time), body);
  });
  const href = link("traces", { id });
  const about = h("div.about", h("a", { href, title: id }, second(start)), h("span.muted.clipped", records[0]?.user));
  const cut = size > records.length && h("a.cut", { href }, t("lastOf", number(records.length), number(size)));
  return h("li.trace", about, h("div", cut, views));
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

function callView(record, depth) {
  const marks = [
    record.repairs.length > 0 && badge(t("repaired"), "info"),
    record.replay_of && status("replayed"),
    record.job_id && status("scheduled"),
    status(record.outcome),
  ];
  const given = h("code.muted.clipped", record.arguments != null && argumentsOf(record));
  const view = h("span.call", h("span.line", h("span.name.clipped", record.skill), given, marks));
  if (record.error) view.append(h("span.muted.clipped", record.error));
  view.style.setProperty("--depth", depth);
  return view;
}

/** Arguments that were refused are kept as the text that was sent. */
const argumentsOf = ({ arguments: given }, indent) => (typeof given === "string" ? given : json(given, indent));

function detailsOf(record) {
  const { turn, exception } = record;
  const code = (text) => text && h("code", text);
  return facts([
    [t("error"), record.error && notice(toneOf(record.outcome), h("span.prose", record.error))],
    [t("raised"), exception && code(exception.type + (exception.file ? ` ${exception.file}:${exception.line}` : ""))],
    [t("userSaid"), turn?.request && h("p.prose", turn.request)],
    [t("modelSaid"), turn?.said && h("p.prose", turn.said)],
    [t("model"), turn?.model],
    [t("tokens"), turn && t("inAndOut", number(turn.input_tokens), number(turn.output_tokens))],
    [t("skill"), !turn && [record.skill, record.version && ` v${record.version}`]],
    [t("arguments"), record.arguments != null && block(argumentsOf(record, 2))],
    [t("repairs"), record.repairs.length > 0 && repairs(record.repairs)],
    [t("callId"), code(record.call_id)],
    [t("key"), code(record.key)],
    [t("replayOf"), record.replay_of && h("a.id", { href: link("traces", { id: record.replay_of }) }, record.replay_of)],
    [t("session"), code(record.session_id)],
  ]);
}
