import { get, newestOnly, titles, titlesOf } from "./api.js";
import { $, coloured, defaultModel, draw, el, empty, whole } from "./dom.js";

const HISTORY_SHOWN = 14;
export const chosen = { user: "", item: "" };

export function chooseUser(user) {
  $("#user input").value = chosen.user = user;
  return showUser();
}

export function chooseItem(item) {
  $("#item input").value = chosen.item = item;
  return showItem();
}

function itemLink(item, title) {
  const onclick = () => {
    $("#item").scrollIntoView({ behavior: "smooth", block: "nearest" });
    return chooseItem(item);
  };
  return el("button", { className: "link", title: item, onclick }, title(item));
}

/** The parts of an explanation in words, strongest first. */
export const reasons = (parts, title) =>
  parts.map(({ because_of, text }) => (because_of ? `${title(because_of)}:\n${text}` : text));

/** The gist of the strongest reason. Pointing at it shows all of them in full. */
export const gist = (why) => el("small", { title: why.join("\n\n") }, why[0]?.replace(/;[^;\n]*$/, ""));

export const showUser = newestOnly(
  () => get("compare", { user: chosen.user, n: 5 }),
  ({ history, lists, catalogue }) => {
    const title = titles(catalogue);
    draw($("#history"), [chosen.user, history, history.map(title)], () => historyLine(history, title));
    const columns = Object.entries(lists).map(([model, entries]) => [
      model,
      entries.map(({ item, source, parts }) => ({
        item,
        name: title(item),
        why: source === model ? reasons(parts, title) : [`Fallback: ${source}`],
      })),
    ]);
    draw($("#models"), columns, () => columns.map((column) => modelColumn(...column, title)));
  },
);

function historyLine(history, title) {
  if (!history.length) {
    const who = chosen.user ? "This user has no events" : "No user is chosen";
    return [empty(`${who}, so these are the lists of a first-time visitor.`, "span")];
  }
  return [
    el("span", {}, "History, newest first"),
    ...history.slice(0, HISTORY_SHOWN).map((item) => itemLink(item, title)),
    history.length > HISTORY_SHOWN ? "…" : "",
  ];
}

function modelColumn(model, entries, title) {
  const rows = entries.map(({ item, why }) =>
    el("li", {}, itemLink(item, title), gist(why)));
  const heading = el("h3", {}, model, model === defaultModel() ? el("small", {}, "default") : null);
  const list = el("ol", {}, rows.length ? rows : empty("Nothing is left to show."));
  return coloured(el("div", { className: "model" }, heading, list), model);
}

export const showItem = newestOnly(
  async () => {
    const item = chosen.item || (await get("trending", { n: 1 })).items[0]?.item;
    if (!item) return { entries: [] };
    const entries = (await get("similar", { item, n: 8 })).items;
    return { item, entries, title: await titlesOf([item, ...entries.map((entry) => entry.item)]) };
  },
  ({ item, entries, title }) => {
    $("#item-name").textContent = item ? `of ${title(item)}` : "";
    const rows = entries.map(({ item, score }) => [item, title(item), score.toFixed(3)]);
    draw($("#neighbours"), rows, () =>
      entries.length ? entries.map((entry) => bar(entry, entries[0].score, title)) : [empty("No items yet.")]);
  },
);

function bar({ item, score }, best, title) {
  const fill = el("i");
  fill.style.width = `${best > 0 ? (100 * score) / best : 0}%`;
  const figure = score ? score.toFixed(3) : "fallback";
  return el("li", {}, itemLink(item, title), el("span", {}, fill), el("small", {}, figure));
}

/** Resolves to whether the key in use, if any, was good enough. */
export async function showRejected() {
  const list = $("#rejected");
  try {
    const { total, rejected } = await get("rejected", { n: 20 });
    $("#rejected-total").textContent = `${whole(total)} in all`;
    draw(list, rejected, () => (rejected.length ? rejected.map(rejection) : [empty("None. Every message was usable.")]));
    return true;
  } catch (error) {
    if (![401, 403].includes(error.status)) throw error;
    draw(list, null, () => [empty("These hold users' raw data, so they need the write key.")]);
    return false;
  }
}

const rejection = ({ reason, position, content }) =>
  el("li", {}, el("b", {}, reason), el("small", {}, position), el("code", {}, content));
