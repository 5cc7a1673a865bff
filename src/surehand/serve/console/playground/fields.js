// A form from a schema. What is typed goes as typed, so the server repairs it or refuses it just as it would for a model.
//
// A control starts with a `value`. It has an `element`, and a `read` that gives JSON text, or undefined if it is empty.
// One that holds others also has `places`, which lists the fields in it by their paths, such as `lines[0].count`.

import { fill, h, newId } from "../dom.js";
import { t } from "../language.js";
import { button, json, select } from "../parts.js";
import { fieldsOf, shapeOf } from "../schema.js";
import { session } from "../session.js";
import { holdsSecret, isSecret } from "./drafts.js";

const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/;
const TIMES = ["date", "date-time", "time", "duration", "date-range"];

export function formOf(root, value) {
  const shape = shapeOf(root, root);
  const isFree = !shape.properties && (shape.additionalProperties !== false || root.anyOf || root.oneOf);
  const { element, read, places } = isFree
    ? field(t("arguments"), { kind: "any" }, false, root, 0, json(value) === "{}" ? undefined : value)
    : object(shape, root, 0, value);

  /** Each issue goes to the innermost field that holds its place. */
  function showIssues(issues) {
    const fields = places("");
    const holds = (path, place) => place === path || place.startsWith(`${path}.`) || place.startsWith(`${path}[`);
    const homes = issues.map((issue) => fields.findLast(({ path }) => holds(path, issue.field)));
    for (const each of fields) each.show(issues.filter((_, at) => homes[at] === each));
  }

  return {
    element: element.firstChild ? element : h("p.muted", t("noParameters")),
    read: (options) => read(options) ?? "{}",
    showIssues,
  };
}

function field(name, shape, required, root, depth, value) {
  const { element, read, places } = control(shape, required, root, depth, name, value);
  const notes = [t(shape.kind), required && t("required"), shape.kind === "date-time" && t("inZone", session.me.timezone)];
  const title = [h("span.name", name), " ", h("span.muted", notes.filter(Boolean).join(" · "))];
  const hint = shape.description ? h("p.muted", { id: newId() }, shape.description) : null;
  const errors = h("div.field-error", { id: newId() });
  const isGroup = shape.kind === "object" || shape.kind === "list";
  element.id = newId();
  element.setAttribute("aria-describedby", hint ? `${errors.id} ${hint.id}` : errors.id);
  const whenEmpty = required ? (shape.nullable ? "null" : { list: "[]", object: "{}" }[shape.kind]) : undefined;
  const hides = isSecret(shape) || (!isGroup && holdsSecret(shape));

  const placeAt = (path) => ({
    path,
    show(issues) {
      fill(errors, issues.map(({ field, message }) => h("p", field === path ? message : `${field}: ${message}`)));
      if (issues.length) element.setAttribute("aria-invalid", true);
      else element.removeAttribute("aria-invalid");
    },
  });
  return {
    element: isGroup
      ? h("fieldset", h("legend", title), hint, errors, element)
      : h("div.field", h("label", { for: element.id }, title), element, errors, hint),
    read: (options) => (options?.masked && hides ? read() && '"••••"' : read(options)) ?? whenEmpty,
    places: (path) => [placeAt(path), ...(places?.(path) ?? [])],
  };
}

function control(shape, required, root, depth, name, value) {
  if (shape.kind === "choice") return choice(shape.choices, shape, value);
  if (shape.kind === "boolean") return choice([true, false], shape, value);
  if (shape.kind === "list") return list(shapeOf(shape.items, root), root, depth, name, value);
  if (shape.kind !== "object") return typed(shape, value);
  // An optional object opens on request, which also lets a schema hold itself.
  const isOpen = required && !shape.nullable && depth < 4;
  return isOpen ? object(shape, root, depth, value) : optional(shape, root, depth, name, value);
}

function object(shape, root, depth, value) {
  const parts = fieldsOf(shape, root).map(([name, part, required]) => {
    const given = Object.hasOwn(value ?? {}, name) ? value[name] : undefined;
    return [name, field(name, part, required, root, depth + 1, given)];
  });
  const read = (options) => {
    const given = parts.map(([name, part]) => [name, part.read(options)]).filter(([, text]) => text !== undefined);
    return given.length ? `{${given.map(([name, text]) => `${JSON.stringify(name)}:${text}`)}}` : undefined;
  };
  const places = (path) => parts.flatMap(([name, part]) => part.places(path ? `${path}.${name}` : name));
  return { element: h("div.stack", parts.map(([, part]) => part.element)), read, places };
}

function optional(shape, root, depth, name, value) {
  const { element, items } = several(shape, root, depth, name, 1, value ? [value] : []);
  return { element, read: (options) => items[0] && (items[0].read(options) ?? "{}"), places: (path) => items[0]?.places(path) };
}

function list(shape, root, depth, name, value) {
  const { element, items } = several(shape, root, depth, name, Infinity, Array.isArray(value) ? value : []);
  const filled = () => items.filter((item) => item.read() !== undefined);
  const textOf = (item, options) => (options?.masked && isSecret(shape) ? '"••••"' : item.read(options));
  return {
    element,
    read: (options) => (items.length ? `[${filled().map((item) => textOf(item, options))}]` : undefined),
    places: (path) => filled().flatMap((item, at) => item.places?.(`${path}[${at}]`) ?? []),
  };
}

function several(shape, root, depth, name, most, values) {
  const items = [];
  const more = button(`+ ${t("add")}`, () => add().querySelector("input, select, textarea, button").focus(), "quiet");
  more.setAttribute("aria-label", `${t("add")} ${name}`);
  const element = h("div.stack", more);

  function add(value) {
    const item = shape.kind === "object" ? object(shape, root, depth, value) : control(shape, true, root, depth, name, value);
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
    return row;
  }

  for (const value of values) add(value);
  return { element, items };
}

function choice(values, shape, chosen) {
  const text = (value) => (typeof value === "string" ? value : json(value));
  const unset = shape.default == null ? t("notGiven") : t("byDefault", text(shape.default));
  const options = values.map((value) => [JSON.stringify(value), text(value)]);
  const element = select([["", unset], ...options], JSON.stringify(chosen) ?? "");
  return { element, read: () => element.value || undefined };
}

function typed(shape, value) {
  const { kind } = shape;
  const example = TIMES.includes(kind) ? t(`${kind} example`) : kind === "any" && "JSON";
  const preset = shape.default != null && shape.default !== "" && t("byDefault", json(shape.default));
  const attributes = { placeholder: preset || example, autocomplete: "off", spellcheck: "false" };
  const element = isSecret(shape)
    ? h("input", { ...attributes, type: "password" })
    : h(kind === "any" ? "textarea.code" : kind === "string" ? "textarea" : "input", { ...attributes, rows: 1 });
  if (kind === "any" && value !== undefined) element.value = JSON.stringify(value);
  else if (value != null) element.value = typeof value === "string" ? value : JSON.stringify(value);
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
