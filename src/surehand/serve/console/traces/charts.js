// Calls, errors and latency over time. The drawing stretches to its box, so its labels are outside it.

import { h, svg } from "../dom.js";
import { duration, minute, number, t } from "../language.js";

const HEIGHT = 100;

export function charts({ whole, steps }, span) {
  const startOf = (at) => minute(Date.parse(span.since) + at * span.seconds * 1000);

  function chart(title, headline, aside, keys, draw, say) {
    const top = roundedUp(Math.max(...steps.flatMap((step) => keys.map((key) => step[key] ?? 0))));
    const marks = keys.map((key) => svg(`g.${key}`, draw(steps.map((step) => step[key]), top)));
    const tips = steps.map((step, at) => {
      const tip = svg("title", `${startOf(at)}  ${keys.map((key) => say(step[key])).join(" / ")}`);
      return svg("rect.tip", { x: at, width: 1, height: HEIGHT }, tip);
    });
    const grid = svg("path.grid", { d: [0, 0.5, 1].map((part) => `M0 ${part * HEIGHT}H${steps.length}`).join("") });
    const box = { viewBox: `0 0 ${steps.length} ${HEIGHT}`, preserveAspectRatio: "none", role: "img" };
    return h(
      "figure.card.chart",
      h("figcaption", h("span.muted", title), h("strong", headline), h("span.muted.last", aside)),
      h("div.scale", h("span", whole.calls > 0 && say(top)), h("span", "0")),
      svg("svg", { ...box, "aria-label": `${title}: ${headline}` }, grid, marks, tips),
      h("div.axis", h("span", startOf(0)), h("span", t("now"))),
    );
  }

  const share = whole.calls > 0 && t("ofCalls", number((100 * whole.errors) / whole.calls));
  const legend = [h("span.legend.p50_ms", "p50"), h("span.legend.p95_ms", `p95 ${duration(whole.p95_ms)}`)];
  return [
    chart(t("calls"), number(whole.calls), null, ["calls"], bars, number),
    chart(t("errors"), number(whole.errors), share, ["errors"], bars, number),
    chart(t("latency"), duration(whole.p50_ms), legend, ["p50_ms", "p95_ms"], line, duration),
  ];
}

function bars(values, top) {
  return values.map((value, at) => {
    const height = Math.max(2, (value / top) * HEIGHT);
    return value > 0 && svg("rect", { x: at + 0.14, y: HEIGHT - height, width: 0.72, height });
  });
}

/** A step with no calls leaves a gap, and one that stands alone is a dash. */
function line(values, top) {
  const parts = values.map((value, at) => {
    const y = HEIGHT - (value / top) * HEIGHT;
    if (value == null) return "";
    return (values[at - 1] == null ? `M${at + 0.2} ${y}H${at + 0.5}` : `L${at + 0.5} ${y}`) + (values[at + 1] == null ? "h0.3" : "");
  });
  return svg("path", { d: parts.join("") });
}

function roundedUp(value) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return unit * [1, 2, 3, 4, 5, 6, 8, 10].find((times) => times * unit >= value);
}
