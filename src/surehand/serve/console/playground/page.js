// The playground: a call by hand, and a chat beside it.

import { fill, h } from "../dom.js";
import { t } from "../language.js";
import { card, empty, noSkills, select } from "../parts.js";
import { remember, session, skillNamed } from "../session.js";
import { caller } from "./caller.js";
import { chat } from "./chat.js";

let last, pane; // These outlast the page, so that a call can be sent again after a visit to approve it.

export function playground({ skill: name }) {
  if (!session.skills.length) return noSkills(session.me);
  const [inputs, outcome] = [h("div"), h("div")];

  function open(wanted) {
    const skill = skillNamed((last = wanted));
    const parts = skill ? caller(skill) : { form: empty(t("noSuchSkill", wanted)) };
    fill(inputs, parts.form);
    fill(outcome, parts.outcome);
    remember("playground", { skill: wanted });
  }

  open(name ?? (skillNamed(last) ?? session.skills[0]).name);
  const options = session.skills.map((skill) => [skill.name, skill.name]);
  const picker = select(skillNamed(last) ? options : [[last, t("chooseSkill")], ...options], last, open);
  picker.setAttribute("aria-label", t("skill"));
  return h("div.bench", card(t("call"), picker, inputs), card(t("result"), null, outcome), (pane ??= chat()));
}
