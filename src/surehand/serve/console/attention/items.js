// The things that wait, each with what can be done about it. `act` does a piece of work and reports on it.

import { get, parse, pathOf, post } from "../api.js";
import { h } from "../dom.js";
import { minute, second, t } from "../language.js";
import { badge, block, button, card, confirmed, decision, empty, json, labelled, notice, spelt, status, whoIs } from "../parts.js";
import { shapeOf } from "../schema.js";
import { hasRole, link, session } from "../session.js";

export function approval(request, act) {
  const path = pathOf("approvals", request.id);

  async function send(verb) {
    try {
      await post(`${path}/${verb}`);
    } catch (error) {
      if (error.status !== 409) throw error;
      const { state, decided_by: by, decided_at: at } = await get(path);
      throw new Error(t("tooLate", ...described(request), decision(state, { by, at })));
    }
  }

  const choice = (verb, kind) => button(t(verb), () => act(() => send(verb), t(`${verb} done`, ...described(request))), kind);
  const isOwn = request.user === session.me.user && request.tenant === session.me.tenant;
  const lacksRole = request.roles.length > 0 && !request.roles.some(hasRole);
  const objection = lacksRole ? t("needsRole", request.roles.join(" / ")) : isOwn && !request.self_approval && t("notYourOwn");
  const actions = objection ? [h("span.muted", objection), isOwn && choice("deny")] : [choice("deny"), choice("approve", "primary")];
  const view = item(request, [t("expires", minute(request.expires))], forRole("approver", actions));
  if (request.reason) view.append(h("div.outcome", notice("warn", spelt(request.reason))));
  return view;
}

export function unknownOutcome(call, act) {
  const shape = shapeOf(call.result_schema ?? {}, call.result_schema);
  const needsValue = shape.type !== "null";

  const settle = (happened) => async () => {
    const value = h("textarea.code", { rows: 2 });
    const type = call.result_schema && h("details", h("summary.muted", t("resultType", t(shape.kind))), block(json(call.result_schema, 2)));
    const question = [
      block(json(call.arguments, 2)),
      h("p", t(happened ? "happenedHint" : "didNotHappenHint")),
      happened && needsValue && [labelled(t("settledValue"), value), type],
    ];
    const send = () => {
      if (happened && needsValue && !value.value.trim()) throw new Error(t("valueNeeded"));
      return post(`${pathOf("unknown", call.call_id)}/settle`, { happened, value: valueOf(value.value, shape) });
    };
    const isSettled = await confirmed(t("settleTitle", call.skill), t(happened ? "happened" : "didNotHappen"), question, send);
    if (isSettled) act(async () => {}, t("settled", ...described(call)));
  };

  const actions = [call.is_running ? h("span.muted", t("stillRunning")) : button(t("didNotHappen"), settle(false)), button(t("happened"), settle(true))];
  const trace = h("a", { href: link("traces", { id: call.call_id }) }, t("seeTrace"));
  const key = call.key && h("code.clipped", { title: call.key }, call.key);
  return item(call, [second(call.started), key, trace], forRole("operator", actions), call.is_running && status("running"));
}

export function list(name, items, footer) {
  const title = [t(name), items.length > 0 && badge(items.length)];
  const body = items.length ? h("ul.items", items) : empty(t(`${name} none`));
  return card(title, h("span.muted", t(`${name} hint`)), body, footer);
}

export function item(call, notes, actions, mark) {
  const about = [whoIs(call), ...notes].filter(Boolean).map((note) => h("span.muted", note));
  const title = h("div.line", h("strong.name", call.skill), mark, about);
  // Whole, with no box to scroll: a person must see all that they approve.
  const given = json(call.arguments, json(call.arguments).length > 100 ? 2 : 0);
  return h("li", title, h("div.actions", actions), h("pre.whole", given));
}

/** Enough to tell a call from others of its skill, in a notice. */
function described(call) {
  const given = json(call.arguments);
  return [`${call.skill} ${given.length > 80 ? `${given.slice(0, 80)}…` : given}`, whoIs(call) || t("nobody")];
}

const forRole = (role, actions) => (hasRole(role) ? actions : h("span.muted", t("needsRole", role)));

/** JSON if it can be read as that, unless the result is text. So an order number such as 1042 stays text. */
function valueOf(text, shape) {
  try {
    const value = parse(text);
    return shape.kind === "string" && typeof value !== "string" && !(value === null && shape.nullable) ? text : value;
  } catch {
    return text || null;
  }
}
