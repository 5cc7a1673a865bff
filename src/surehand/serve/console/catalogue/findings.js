// Lint findings. `findings` is the promise of them all.

import { fill, h } from "../dom.js";
import { t } from "../language.js";
import { failure, load, status } from "../parts.js";
import { skillNamed } from "../session.js";

export function findingsOf(skill, findings) {
  const shown = h("div");
  load(shown, async () => {
    try {
      const own = (await findings).filter((finding) => [finding.skill, finding.rival].includes(skill.name));
      return own.length ? list(own) : h("p.muted", t("noFindings"));
    } catch (error) {
      return failure(error);
    }
  });
  return shown;
}

/** Those whose skill is in no list. A file that does not load is left to the notice above every page. */
export function findingsOfNoSkill(findings) {
  const shown = h("div.above");
  const show = (all) => {
    const others = all.filter((finding) => !skillNamed(finding.skill) && finding.name !== "not-loaded");
    const summary = h("summary", t("otherFindings", others.length));
    const open = others.some((finding) => finding.severity === "error");
    if (others.length) fill(shown, h("details.card", { open }, summary, h("div.section", list(others))));
  };
  findings.then(show, () => {}); // The open skill reports the failure.
  return shown;
}

function list(findings) {
  const item = ({ severity, code, name, message, fix, file, line }) => {
    const where = [`${code} ${name}`, file && (line ? `${file}:${line}` : file)].filter(Boolean).join(" · ");
    return h("li", status(severity), h("div", h("p", message), h("p.muted", fix), h("code.muted", where)));
  };
  return h("ul.findings", findings.map(item));
}
