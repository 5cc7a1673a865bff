// The catalogue: a list to search, and one skill beside it.

import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { t } from "../language.js";
import { empty, noSkills, status } from "../parts.js";
import { hasRole, link, remember, session, skillNamed } from "../session.js";
import { findingsOfNoSkill } from "./findings.js";
import { skillView } from "./skill.js";

const LISTED = 300;

export function catalogue({ skill: name, q = "" }) {
  if (!session.skills.length) return noSkills(session.me);
  const findings = hasRole("operator") && session.me.tenant == null ? get("lint") : null;
  const [list, detail, total] = [h("ul.skills"), h("div"), h("span.muted", { role: "status" })];
  const input = h("input", { type: "search", value: q, maxlength: 200, "aria-label": t("search") });
  input.placeholder = t("searchHint");
  name ??= session.skills[0].name;

  function open(wanted) {
    name = wanted;
    const skill = skillNamed(name);
    fill(detail, skill ? skillView(skill, findings) : h("div.card", empty(t("noSuchSkill", name))));
    mark();
  }

  function mark() {
    for (const each of list.querySelectorAll("a")) each.setAttribute("aria-current", each.dataset.name === name);
  }

  function item(skill) {
    const onclick = (event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault(); // The list keeps its place and its focus.
      history.pushState(null, "", link("catalogue", { skill: skill.name, q: input.value }));
      open(skill.name);
    };
    const attributes = { href: link("catalogue", { skill: skill.name }), "data-name": skill.name, onclick };
    const title = h("span.line", h("strong.name", skill.name), status(skill.effect));
    return h("li", h("a", attributes, title, h("span.muted.clipped", skill.description)));
  }

  function show(skills) {
    fill(list, skills.length ? skills.slice(0, LISTED).map(item) : h("li", empty(t("noMatch"), t("noMatchHint"))));
    fill(total, t("shownOf", Math.min(skills.length, LISTED), session.skills.length));
    mark();
  }

  // Skills that hold the text show at once. The router then adds those that fit it as a request.
  async function search() {
    const text = input.value.trim();
    const holds = (skill) => [skill.name, skill.description, ...skill.tags].join("\n").toLowerCase();
    const found = session.skills.filter((skill) => holds(skill).includes(text.toLowerCase()));
    if (found.length) show(found);
    if (!text) return;
    await new Promise((resolve) => setTimeout(resolve, 150));
    const isCurrent = () => input.value.trim() === text;
    const ranked = isCurrent() ? await get("search", { q: text }).catch(() => []) : [];
    if (isCurrent()) show([...new Set([...found, ...ranked.map(skillNamed).filter(Boolean)])]);
  }

  input.addEventListener("input", () => {
    remember("catalogue", { skill: name, q: input.value });
    search();
  });
  search();
  open(name);
  const side = h("aside.card.side", h("header", input), list, h("footer", total));
  return [findings && findingsOfNoSkill(findings), h("div.split", side, detail)];
}
