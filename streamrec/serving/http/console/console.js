import { get, setKey } from "./api.js";
import { chart } from "./charts.js";
import { $, el, setModels, whole } from "./dom.js";
import { chooseItem, chooseUser, showItem, showRejected, showUser } from "./panels.js";
import { openShop, refreshShop } from "./shop.js";

const STATUS_MS = 1000;
const PANELS_MS = 3000;

const { paths } = await get("openapi.json");
const { schema } = paths["/recommend"].get.parameters.find(({ name }) => name === "model");
setModels([...new Set([schema.default, ...schema.enum])]);
const isDemo = "/demo" in paths;

async function showStatus() {
  const status = await get("status");
  $("#trouble").hidden = true;
  $("#namespace").textContent = status.namespace;
  if (status.writer === "consumer") showState(status.settled ? "Live, settled" : "Live", "good");
  else showState("No consumer is running", "idle");
  $("#totals").replaceChildren(
    ...["users", "items", "events"].map((name) =>
      el("div", {}, el("dt", {}, name), el("dd", {}, whole(status[name])))),
  );
  chart(status);
}

async function showPanels() {
  if (isDemo && $("#shop").hidden) await openShop();
  const [keyed] = await Promise.all([showRejected(), showUser(), showItem(), isDemo && refreshShop()]);
  $("#key-form").hidden = keyed;
}

function showState(text, kind) {
  Object.assign($("#state"), { textContent: text, className: `state ${kind}` });
}

function showTrouble(error) {
  if (error.status === 401) {
    $("#key-form").hidden = false;
    return showState("Locked", "idle");
  }
  const message = error.status ? error.message : `The server does not answer (${error.message}).`;
  Object.assign($("#trouble"), { textContent: message, hidden: false });
  showState("Unavailable", "bad");
}

async function poll(show, milliseconds) {
  if (!document.hidden) await show().catch(showTrouble);
  setTimeout(poll, milliseconds, show, milliseconds);
}

function onSubmit(selector, use) {
  $(selector).onsubmit = (event) => {
    event.preventDefault();
    use(event.target.querySelector("input").value.trim());
  };
}

addEventListener("unhandledrejection", (event) => showTrouble(event.reason));
onSubmit("#user form", chooseUser);
onSubmit("#item form", chooseItem);
onSubmit("#key-form", (key) => {
  setKey(key);
  $("#key").value = "";
  return showPanels();
});
poll(showStatus, STATUS_MS);
poll(showPanels, PANELS_MS);
