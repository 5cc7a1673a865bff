// The things that wait, each with what can be done about it. `act` does a piece of work and reports on it.

import { parse, pathOf, post } from "../api.js";
import { h } from "../dom.js";
import { minute, second, t } from "../language.js";
import { button, confirmed, json, labelled, status } from "../parts.js";
import { hasRole, link } from "../session.js";

export function approval(request, act) {
  const decide = (verb) => () => act(() => post(`${pathOf("approvals", request.id)}/${verb}`), t(`${verb} done`, request.skill));
  const actions = [button(t("deny"), decide("deny")), button(t("approve"), decide("approve"), "primary")];
  return item(request, [t("expires", minute(request.expires))], forRole("approver", actions));
}

export function unknownOutcome(call, act) {
  const settle = (happened) => async () => {
    const value = h("textarea.code", { rows: 2 });
    const question = [h("p", t(happened ? "happenedHint" : "didNotHappenHint")), happened && labelled(t("settledValue"), value)];
    if (!(await confirmed(t("settleTitle", call.skill), t(happened ? "happened" : "didNotHappen"), question))) return;
    const finding = { happened, value: valueOf(value.value) };
    act(() => post(`${pathOf("unknown", call.call_id)}/settle`, finding), t("settled", call.skill));
  };
  const actions = [button(t("didNotHappen"), settle(false)), button(t("happened"), settle(true))];
  const trace = h("a", { href: link("traces", { id: call.call_id }) }, t("seeTrace"));
  return item(call, [second(call.started), h("code.clipped", { title: call.key }, call.key), trace], forRole("operator", actions));
}

export function job(found, act) {
  const { id, skill, state, progress, cron } = found;
  const cancel = async () => {
    if (!(await confirmed(t("cancelTitle", skill), t("cancelJob"), h("p", t(cron ? "cancelScheduleHint" : "cancelHint"))))) return;
    act(() => post(`${pathOf("jobs", id)}/cancel`), t("cancel done", skill));
  };
  const notes = [
    state === "running" ? t("started", second(found.started)) : t("due", minute(found.due)),
    cron && h("code", cron),
    found.approval_id && t("approval_required"),
    progress?.total && h("progress", { value: progress.done, max: progress.total }),
    progress?.message,
  ];
  return item(found, notes, !found.cancelling && button(t("cancelJob"), cancel), status(found.cancelling ? "cancelling" : state));
}

function item({ skill, user, arguments: given }, notes, actions, mark) {
  const about = [user, ...notes].filter(Boolean).map((note) => h("span.muted", note));
  const title = h("div.line", h("strong.name", skill), mark, about);
  // Whole, with no box to scroll: a person must see all that they approve.
  return h("li", title, h("div.actions", actions), h("pre.whole", json(given, json(given).length > 100 ? 2 : 0)));
}

const forRole = (role, actions) => (hasRole(role) ? actions : h("span.muted", t("needsRole", role)));

function valueOf(text) {
  try {
    return parse(text);
  } catch {
    return text || null;
  }
}
