// A form from a schema. A control has an `element`, and a `read` that gives JSON text, or undefined if it is empty.
// What is typed goes as typed, so the server repairs it or refuses it just as it would for a model.

import { h, newId } from "../dom.js";
import { t } from "../language.js";
import { button, json, select } from "../parts.js";
import { fieldsOf, shapeOf } from "../schema.js";
import { session } from "../session.js";

const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/;
const TIMES = ["date", "date-time", "time", "duration", "date-range"];

export function formOf(root) {
  const shape = shapeOf(root, root);
  if (!shape.properties && (shape.additionalProperties !== false || root.anyOf || root.oneOf)) {
    const { element, read } = field(t("arguments"), { kind: "any" }, false, root, 0);
    return { element, read: () => read() ?? "{}" };
  }
  const { element, read } = object(shape, root, 0);
  return { element: element.firstChild ? element : h("p.muted", t("noParameters")), read: () => read() ?? "{}" };
}

function field(name, shape, required, root, depth) {
  const { element, read } = control(shape, required, root, depth, name);
  const notes = [t(shape.kind), required && t("required"), shape.kind === "date-time" && t("inZone", session.me.timezone)];
  const title = [h("span.name", name), " ", h("span.muted", notes.filter(Boolean).join(" · "))];
  const hint = shape.description && h("p.muted", { id: newId() }, shape.description);
  const isGroup = shape.kind === "object" || shape.kind === "list";
  if (hint) element.setAttribute("aria-describedby", hint.id);
  element.id = newId();
  const whenEmpty = required ? (shape.nullable ? "null" : { list: "[]", object: "{}" }[shape.kind]) : undefined;
  return {
    element: isGroup
      ? h("fieldset", h("legend", title), hint || null, element)
      : h("div.field", h("label", { for: element.id }, title), element, hint || null),
    read: () => read() ?? whenEmpty,
  };
}

function control(shape, required, root, depth, name) {
  if (shape.kind === "choice") return choice(shape.choices, shape);
  if (shape.kind === "boolean") return choice([true, false], shape);
  if (shape.kind === "list") return list(shapeOf(shape.items, root), root, depth, name);
  if (shape.kind !== "object") return typed(shape);
  // An optional object opens on request, which also lets a schema hold itself.
  return required && !shape.nullable && depth < 4 ? object(shape, root, depth) : optional(shape, root, depth, name);
}

function object(shape, root, depth) {
  const parts = fieldsOf(shape, root).map(([name, part, required]) => [name, field(name, part, required, root, depth + 1)]);
  const read = () => {
    const given = parts.map(([name, part]) => [name, part.read()]).filter(([, text]) => text !== undefined);
    return given.length ? `{${given.map(([name, text]) => `${JSON.stringify(name)}:${text}`)}}` : undefined;
  };
  return { element: h("div.stack", parts.map(([, part]) => part.element)), read };
}

function optional(shape, root, depth, name) {
  const { element, items } = several(shape, root, depth, name, 1);
  return { element, read: () => items[0] && (items[0].read() ?? "{}") };
}

function list(shape, root, depth, name) {
  const { element, items } = several(shape, root, depth, name, Infinity);
  const texts = () => items.map((item) => item.read()).filter((text) => text !== undefined);
  return { element, read: () => (items.length ? `[${texts()}]` : undefined) };
}

function several(shape, root, depth, name, most) {
  const items = [];
  const more = button(`+ ${t("add")}`, add, "quiet");
  more.setAttribute("aria-label", `${t("add")} ${name}`);

  function add() {
    const item = shape.kind === "object" ? object(shape, root, depth) : control(shape, true, root, depth, name);
    const remove = () => {
      items.splice(items.indexOf(item), 1);
      row.remove();
      more.hidden = false;
      more.focus();
    };
    const less = h("button.quiet", { type: "button", "aria-label": `${t("remove")} ${name}`, onclick: remove }, "×");
    const row = h("div.item", item.element, less);
    if (!item.element.matches("div")) item.element.setAttribute("aria-label", name);
    more.hidden = items.push(item) >= most;
    more.before(row);
    row.querySelector("input, select, textarea, button").focus();
  }

  return { element: h("div.stack", more), items };
}

function choice(values, shape) {
  const text = (value) => (typeof value === "string" ? value : json(value));
  const unset = shape.default == null ? t("notGiven") : t("byDefault", text(shape.default));
  const element = select([["", unset], ...values.map((value) => [JSON.stringify(value), text(value)])], "");
  return { element, read: () => element.value || undefined };
}

function typed(shape) {
  const { kind } = shape;
  const isSecret = shape.format === "password" || shape.writeOnly || shape["x-sensitive"];
  const example = TIMES.includes(kind) ? t(`${kind} example`) : kind === "any" && "JSON";
  const preset = shape.default != null && shape.default !== "" && t("byDefault", json(shape.default));
  const attributes = { placeholder: preset || example, autocomplete: "off", spellcheck: "false" };
  const element = isSecret
    ? h("input", { ...attributes, type: "password" })
    : h(kind === "any" ? "textarea.code" : kind === "string" ? "textarea" : "input", { ...attributes, rows: 1 });
  const read = () => {
    const text = element.value;
    if (!text) return undefined;
    const isData = kind === "any" ? isJson(text) : (kind === "integer" || kind === "number") && NUMBER.test(text.trim());
    return isData ? text : JSON.stringify(text);
  };
  return { element, read };
}

function isJson(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}
