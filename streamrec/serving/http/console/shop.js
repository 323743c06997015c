// Only in `streamrec demo --serve`.

import { get, newestOnly, post, titles, titlesOf } from "./api.js";
import { $, defaultModel, draw, el } from "./dom.js";
import { chooseItem, chooseUser, chosen, gist, reasons } from "./panels.js";

let visitor, picked, shelves, department, shelfTitle;
let listed = [];

export async function openShop() {
  shelves = new Map(Object.entries((await get("demo")).shelves));
  shelfTitle = await titlesOf([...shelves.values()].flat());
  [department] = shelves.keys();
  $("#start-over").onclick = () => arrive().then(() => chooseUser(visitor));
  $("#shop").hidden = false;
  await arrive();
}

export async function refreshShop() {
  const { shoppers } = await get("demo");
  if (!chosen.user && shoppers.length && document.activeElement !== $("#user input")) {
    await chooseUser(shoppers[0]);
  }
  if (!$("#shoppers").matches(":hover, :focus-within")) {
    const links = shoppers.map((user) =>
      el("button", { className: "link", onclick: () => chooseUser(user) }, user));
    $("#shoppers").replaceChildren("Shopping now:", ...links);
  }
  await showPicks();
}

function arrive() {
  visitor = `visitor-${Math.random().toString(36).slice(2, 8)}`;
  picked = new Set();
  listed = [];
  $("#latency").textContent = "Click an item and watch.";
  drawShelf();
  return showPicks();
}

async function pick(item) {
  const started = performance.now();
  await post("demo/visit", { user: visitor, item });
  await get("recommend", { user: visitor, n: 6 });
  $("#latency").textContent = `Changed ${Math.round(performance.now() - started)} ms after your click.`;
  picked.add(item);
  drawShelf();
  await showPicks();
  await Promise.all([chooseUser(visitor), chooseItem(item)]);
}

function drawShelf() {
  const tab = (name) => {
    const onclick = () => {
      department = name;
      drawShelf();
    };
    return el("button", { onclick, ariaPressed: String(name === department) }, name);
  };
  const good = (item) =>
    el("button", { onclick: () => pick(item), title: item, ariaPressed: String(picked.has(item)) }, shelfTitle(item));
  draw($("#departments"), department, () => [...shelves.keys()].map(tab));
  $("#shelf").replaceChildren(...shelves.get(department).map(good));
}

const showPicks = newestOnly(
  () => get("compare", { user: visitor, n: 6, models: defaultModel() }),
  ({ lists, catalogue }) => {
    const title = titles(catalogue);
    const rows = lists[defaultModel()].map(({ item, parts }) => [item, reasons(parts, title)]);
    const before = listed;
    listed = rows.map(([item]) => item);
    draw($("#picks"), [visitor, rows], () =>
      rows.map(([item, why]) => {
        const className = before.length && !before.includes(item) ? "arrived" : "";
        const content = [el("b", {}, title(item)), gist(why)];
        return el("li", { className }, el("button", { onclick: () => pick(item), title: item }, content));
      }));
  },
);
