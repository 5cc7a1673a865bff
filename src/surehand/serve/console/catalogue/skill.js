// One skill: what it takes, its steps, its findings, and what each provider is told of it.

import { get, pathOf } from "../api.js";
import { h } from "../dom.js";
import { t } from "../language.js";
import { badge, block, facts, json, load, notice, section, status, switcher, table } from "../parts.js";
import { fieldsOf, shapeOf } from "../schema.js";
import { link } from "../session.js";
import { findingsOf } from "./findings.js";
import { graph } from "./graph.js";

const DIALECTS = [
  ["openai", "OpenAI"],
  ["openai-responses", "OpenAI Responses"],
  ["anthropic", "Anthropic"],
  ["gemini", "Gemini"],
  ["bedrock", "Bedrock"],
  ["mcp", "MCP"],
  ["prompt", t("prompt")],
];

const form = { dialect: "openai", strict: false }; // Kept from one skill to the next.

export function skillView(skill, findings) {
  const lines = (texts) => texts.length > 0 && texts.map((text) => h("div", text));
  const actions = h(
    "div.actions",
    h("a.button.plain", { href: link("traces", { skill: skill.name }) }, t("seeTraces")),
    h("a.button.primary", { href: link("playground", { skill: skill.name }) }, t("tryIt")),
  );
  const marks = [status(skill.effect), skill.version && badge(`v${skill.version}`), skill.tags.map((tag) => badge(tag))];
  return h(
    "article.card",
    h("header", h("div.line", h("h2.name", skill.name), marks), actions),
    h(
      "div.section",
      h("p.prose", skill.description),
      skill.deprecated && notice("warn", t("deprecatedBecause", skill.deprecated)),
      facts([
        [t("useWhen"), lines(skill.use_when)],
        [t("avoidWhen"), lines(skill.avoid_when)],
        [t("examples"), skill.examples.length > 0 && h("div.line", skill.examples.map((text) => h("q", text)))],
        [t("roles"), skill.roles.join(", ")],
      ]),
    ),
    section(t("parameters"), parameters(skill.parameters)),
    skill.steps && section(t("steps"), graph(skill.steps)),
    findings && section(t("findings"), findingsOf(skill, findings)),
    section(t("asProviderSees"), providers(skill)),
  );
}

function parameters(root) {
  const rows = rowsOf(shapeOf(root, root), root, []);
  return rows.length ? table([t("name"), t("takes"), t("default"), t("description")], rows) : h("p.muted", t("noParameters"));
}

function rowsOf(parent, root, path) {
  return fieldsOf(parent, root).flatMap(([name, shape, required]) => {
    const item = shape.kind === "list" ? shapeOf(shape.items, root) : shape;
    const takes = item.choices ? item.choices.map((choice) => json(choice)).join(" | ") : t(item.kind);
    const row = [
      h("code.whole", h("span.muted", path.join("")), name),
      item === shape ? takes : t("listOf", takes),
      required ? badge(t("required")) : "default" in shape && h("code", json(shape.default)),
      shape.description,
    ];
    const opens = item.kind === "object" && path.length < 2; // A schema may hold itself.
    return [row, ...(opens ? rowsOf(item, root, [...path, item === shape ? `${name}.` : `${name}[].`]) : [])];
  });
}

function providers(skill) {
  const shown = h("div");
  const show = (change) => {
    Object.assign(form, change);
    load(shown, async () => {
      const tools = await get(pathOf("skills", skill.name), form);
      return block(typeof tools === "string" ? tools : json(tools, 2));
    });
  };
  const onchange = (event) => show({ strict: event.target.checked });
  const strict = h("label.check", h("input", { type: "checkbox", checked: form.strict, onchange }), t("strict"));
  show();
  return [h("div.line", switcher(t("provider"), DIALECTS, form.dialect, (dialect) => show({ dialect })), strict), shown];
}
