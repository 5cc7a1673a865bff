// Reads as much of JSON Schema as a form and a table need. The server is the judge of what is valid.

const TIMES = ["date", "date-time", "time", "duration"];
const PLAIN = ["string", "integer", "number", "boolean"];

/** The schema with references followed and "or null" set aside, and the `kind` of control that suits it. */
export function shapeOf(schema, root) {
  const shape = unwrapped(schema, root, 0);
  const types = [shape.type ?? []].flat().filter((type) => type !== "null");
  const type = types.length === 1 ? types[0] : undefined;
  const nullable = shape.nullable || [shape.type].flat().includes("null");
  const choices = "const" in shape ? [shape.const] : shape.enum;
  return { ...shape, nullable, choices, kind: choices ? "choice" : kindOf(shape, type, root) };
}

/** The fields of an object: a name, a shape, and whether it is required. */
export function fieldsOf(shape, root) {
  const required = shape.required ?? [];
  return Object.entries(shape.properties ?? {}).map(([name, part]) => [name, shapeOf(part, root), required.includes(name)]);
}

function kindOf(shape, type, root) {
  if (TIMES.includes(shape.format)) return shape.format;
  if (PLAIN.includes(type)) return type;
  if (type === "array" && !shape.prefixItems) return "list";
  const fields = Object.entries(shape.properties ?? {});
  const isEnd = ([name, part]) => ["start", "end"].includes(name) && unwrapped(part, root, 0).format === "date";
  if (fields.length === 2 && fields.every(isEnd)) return "date-range";
  return fields.length ? "object" : "any";
}

function unwrapped(schema, root, depth) {
  if (typeof schema !== "object" || depth > 16) return {};
  const { $ref, allOf, anyOf, oneOf, ...own } = schema;
  const options = allOf ?? anyOf ?? oneOf ?? [];
  const real = options.filter((option) => option.type !== "null");
  const step = (part, key) => part?.[decodeURIComponent(key).replaceAll("~1", "/").replaceAll("~0", "~")];
  const inner = $ref ? $ref.split("/").slice(1).reduce(step, root) : real.length === 1 && real[0];
  return { ...unwrapped(inner, root, depth + 1), ...own, ...(real.length < options.length && { nullable: true }) };
}
