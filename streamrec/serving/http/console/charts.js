import { $, colourOf, coloured, defaultModel, el, whole } from "./dom.js";

const WIDTH = 300;
const HEIGHT = 60;
const SHORTEST_SPAN = 30;
const LONGEST_SPAN = 300;
const samples = [];

/** Adds one answer of /status to the charts. */
export function chart(status) {
  const at = performance.now() / 1000;
  while (samples.length && samples[0].at < at - LONGEST_SPAN) samples.shift();
  const before = samples.at(-3) ?? samples[0];
  const rate = before ? Math.max(status.events - before.events, 0) / (at - before.at) : null;
  samples.push({ ...status, at, rate });

  plot("#rate", rate === null ? "–" : whole(rate), "events/s", [["#6366f1", (s) => s.rate]], 10);
  plot("#lag", whole(status.lag), "messages waiting", [["#f59e0b", (s) => s.lag]], 10);
  const age = (s) => Math.max(s.staleness, s.transition_staleness);
  plot("#staleness", age(status).toFixed(1), "s, the stalest item row", [["#14b8a6", age]], 1);
  plotAccuracy(status);
}

function plotAccuracy({ accuracy, samples: scored }) {
  const ranked = scored ? Object.entries(accuracy).sort((a, b) => b[1] - a[1]) : [];
  const lines = ranked.map(([model]) => [
    colourOf(model),
    (sample) => (sample.samples ? sample.accuracy[model] : null),
  ]);
  const headline = scored ? accuracy[defaultModel()]?.toFixed(3) : "–";
  const unit = scored ? `NDCG@10 of ${defaultModel()}` : "no event scored yet";
  plot("#accuracy", headline, unit, lines.reverse(), 0.01);
  $("#accuracy .legend").replaceChildren(
    ...ranked.map(([model, ndcg]) => coloured(el("li", {}, model, el("b", {}, ndcg.toFixed(3))), model)),
  );
}

function plot(selector, figure, unit, lines, leastTop) {
  const card = $(selector);
  card.querySelector("output").replaceChildren(el("b", {}, figure), ` ${unit}`);
  const values = lines.flatMap(([, valueOf]) => samples.map((sample) => valueOf(sample) ?? 0));
  const top = roundedUp(Math.max(leastTop, ...values));
  const now = samples.at(-1).at;
  const span = Math.max(now - samples[0].at, SHORTEST_SPAN);
  const shapes = lines.flatMap(([colour, valueOf]) => {
    const points = samples
      .filter((sample) => valueOf(sample) != null)
      .map((s) => [WIDTH * (1 - (now - s.at) / span), HEIGHT * (1 - valueOf(s) / top)]);
    if (!points.length) return [];
    const line = svg("polyline", { points: points.join(" "), stroke: colour });
    if (lines.length > 1) return [line];
    const outline = [[points[0][0], HEIGHT], ...points, [WIDTH, HEIGHT]];
    return [svg("polygon", { points: outline.join(" "), fill: colour }), line];
  });
  const picture = svg("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none" });
  picture.append(...shapes);
  card.querySelector(".plot")?.remove();
  card.append(
    el("div", { className: "plot", ariaHidden: "true" },
      el("span", { className: "top" }, top.toLocaleString("en")),
      picture,
      el("span", {}, `${whole(span)} s ago`),
      el("span", {}, "now")),
  );
}

function roundedUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * [1, 1.5, 2, 3, 4, 5, 6, 8, 10].find((step) => step * unit >= value);
}

function svg(tag, attributes) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}
