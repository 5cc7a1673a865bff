// The things that wait, each with what can be done about it. `act` does a piece of work and reports on it.

import { parse, pathOf, post } from "../api.js";
import { h } from "../dom.js";
import { minute, second, t } from "../language.js";
import { badge, button, card, confirmed, empty, json, labelled, whoIs } from "../parts.js";
import { hasRole, link } from "../session.js";

export function approval(request, act) {
  const decide = (verb) => () => act(() => post(`${pathOf("approvals", request.id)}/${verb}`), t(`${verb} done`, ...described(request)));
  const actions = [button(t("deny"), decide("deny")), button(t("approve"), decide("approve"), "primary")];
  return item(request, [t("expires", minute(request.expires))], forRole("approver", actions));
}

export function unknownOutcome(call, act) {
  const settle = (happened) => async () => {
    const value = h("textarea.code", { rows: 2 });
    const question = [h("p", t(happened ? "happenedHint" : "didNotHappenHint")), happened && labelled(t("settledValue"), value)];
    if (!(await confirmed(t("settleTitle", call.skill), t(happened ? "happened" : "didNotHappen"), question))) return;
    const finding = { happened, value: valueOf(value.value) };
    act(() => post(`${pathOf("unknown", call.call_id)}/settle`, finding), t("settled", ...described(call)));
  };
  const actions = [button(t("didNotHappen"), settle(false)), button(t("happened"), settle(true))];
  const trace = h("a", { href: link("traces", { id: call.call_id }) }, t("seeTrace"));
  return item(call, [second(call.started), h("code.clipped", { title: call.key }, call.key), trace], forRole("operator", actions));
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

function valueOf(text) {
  try {
    return parse(text);
  } catch {
    return text || null;
  }
}
