// The playground: a call by hand, and a chat beside it.

import { fill, h } from "../dom.js";
import { t } from "../language.js";
import { card, empty, select } from "../parts.js";
import { remember, session, skillNamed } from "../session.js";
import { caller } from "./caller.js";
import { chat } from "./chat.js";

// These outlast the page, so that a call can be sent again after a visit to approve it.
const callers = new Map();
let last, pane;

export function playground({ skill: name }) {
  if (!session.skills.length) return h("div.card", empty(t("noSkills"), t("noSkillsHint")));
  const [inputs, outcome] = [h("div"), h("div")];

  function open(wanted) {
    const skill = skillNamed((last = wanted));
    const identity = JSON.stringify(skill);
    if (!callers.has(identity)) callers.set(identity, caller(skill));
    fill(inputs, callers.get(identity).form);
    fill(outcome, callers.get(identity).outcome);
    remember("playground", { skill: wanted });
  }

  open((skillNamed(name) ?? skillNamed(last) ?? session.skills[0]).name);
  const picker = select(session.skills.map((skill) => [skill.name, skill.name]), last, open);
  picker.setAttribute("aria-label", t("skill"));
  return h("div.bench", card(t("call"), picker, inputs), card(t("result"), null, outcome), (pane ??= chat()));
}
