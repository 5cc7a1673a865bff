// A workflow's steps, from left to right. A step stands one column after the last that it waits for.

import { h, svg } from "../dom.js";
import { t } from "../language.js";
import { link, skillNamed } from "../session.js";

const [WIDTH, LINE, PADDING, GAP, ROW_GAP, LETTERS] = [208, 17, 10, 48, 14, 27];

/** `steps` come in an order in which each follows those that it waits for. */
export function graph(steps) {
  const { columns, edges } = layers(steps);
  const heightOf = (column) => column.reduce((sum, box) => sum + box.height + ROW_GAP, -ROW_GAP);
  const height = Math.max(...columns.map(heightOf)) + 8;
  columns.forEach((column, at) => {
    let y = (height - heightOf(column)) / 2;
    for (const box of column) {
      Object.assign(box, { x: 4 + at * (WIDTH + GAP), y, middle: y + box.height / 2 });
      y += box.height + ROW_GAP;
    }
  });
  const width = columns.length * (WIDTH + GAP) - GAP + 8;
  const nodes = columns.flat().filter((box) => box.step);
  const attributes = { width, height, role: "group", "aria-label": t("steps") };
  return h("div.scroll", { tabindex: 0 }, svg("svg.graph", attributes, edges.map(edge), nodes.map(node)));
}

// An edge that passes a column gets a lane of its own there, so that it never runs behind a step.
function layers(steps) {
  const [columns, edges, trails] = [[], [], new Map()];
  const put = (box) => ((columns[box.column] ??= []).push(box), box);
  for (const step of steps) {
    const column = Math.max(-1, ...step.after.map((name) => trails.get(name)[0].column)) + 1;
    const lines = linesOf(step);
    const box = put({ step, lines, column, height: lines.length * LINE + 2 * PADDING });
    for (const trail of step.after.map((name) => trails.get(name))) {
      while (trail.at(-1).column < column - 1) {
        trail.push(put({ column: trail.at(-1).column + 1, height: 4 }));
        edges.push(trail.slice(-2));
      }
      edges.push([trail.find((each) => each.column === column - 1), box]);
    }
    trails.set(step.name, [box]);
  }
  return { columns, edges };
}

function linesOf({ name, skill, for_each, when, may_fail }) {
  return [name, skill, for_each && t("forEach", for_each), when && t("when", when), may_fail && t("mayFail")].filter(Boolean);
}

function edge([from, to]) {
  const [start, bend] = [from.x + WIDTH, from.x + WIDTH + GAP / 2];
  const end = to.step ? "m-6 -4l6 4l-6 4" : `h${WIDTH}`;
  return svg("path.edge", { d: `M${start} ${from.middle}C${bend} ${from.middle} ${bend} ${to.middle} ${to.x} ${to.middle}${end}` });
}

function node({ step, lines, x, y, height }) {
  const skill = skillNamed(step.skill);
  const texts = lines.map((line, at) => svg("text", { x: x + 12, y: y + PADDING + at * LINE + 13 }, clipped(line)));
  const title = [...lines, step.after.length > 0 && t("after", step.after.join(", "))].filter(Boolean).join("\n");
  const attributes = { href: skill && link("catalogue", { skill: skill.name }), "data-effect": skill?.effect };
  return svg("a.node", attributes, svg("title", title), svg("rect", { x, y, width: WIDTH, height, rx: 8 }), texts);
}

function clipped(text) {
  let room = LETTERS;
  const kept = [...text].filter((letter) => (room -= letter > "\u2e7f" ? 1.8 : 1) >= 0);
  return room >= 0 ? text : `${kept.slice(0, -1).join("")}…`;
}
