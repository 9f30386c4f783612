// Keeps the page in step with the simulators, and sends the visitor's moves to them.

import { Chats } from "./chats.js";
import { byId, el, feed, showNewest } from "./dom.js";
import { offerWorkflows, showChanges } from "./form.js";
import { Stopped, attempt, call, post, report, reportRunning } from "./gateway.js";
import { say, speak } from "./language.js";
import { showLedger } from "./ledger.js";
import { addPanes, loadScripts } from "./panes.js";
import { inboxEntry, offerPeople, showUnlinked } from "./people.js";
import { offerConnectors } from "./replies.js";
import { announce, bringForward, offerTabs, showOneOf, shown } from "./tabs.js";

const REFRESH_MS = 400;

let person;
let theirScreens = [];
let asked = 0;
let drawn = 0;

/** The answer, or false if the move was not made. */
async function play(move, details) {
  let answer = false;
  await attempt(async () => {
    answer = await post(`/moves/${move}`, { person, ...details });
    await refresh();
  });
  return answer;
}

async function refresh() {
  const [turn, viewer] = [++asked, person];
  const state = await call("/state", { person });
  if (turn < drawn || viewer !== person) return; // overtaken on the way
  drawn = turn;
  reportRunning();
  for (const [platform, { chats, extras }] of windows) {
    if (chats.draw(state.screens[platform].chats)) announce(platform);
    extras?.draw(state.screens[platform]);
  }
  if (feed(byId("inbox"), state.inbox, inboxEntry)) announce("inbox");
  byId("groups-screen").hidden = !state.groups.length;
  if (groups.draw(state.groups)) announce("results");
  if (showChanges(state.changes)) announce("agent");
  feed(byId("timeline"), state.timeline, ({ tone, title, detail }) => el(`li.${tone}`, {}, el("b", {}, title), el("small", {}, detail)));
  showUnlinked(state.unlinked);
  showLedger(state.ledger);
}

async function refreshOrReport() {
  try {
    await refresh();
  } catch (error) {
    if (error instanceof Stopped) for (const { extras } of windows.values()) extras?.close?.(); // it would cover the report
    report(error);
  }
}

async function keepRefreshing() {
  await refreshOrReport();
  setTimeout(keepRefreshing, REFRESH_MS);
}

function offerOwn({ file, connectors }) {
  byId("file").textContent = file;
  byId("groups").dataset.empty = say("Nothing here yet.");
  offerConnectors(connectors);
  byId("skip").onchange = ({ target }) => {
    const seconds = Number(target.value);
    target.value = "";
    attempt(() => post("/settings/skip", { seconds }));
  };
}

const setup = await call("/setup");
const scripts = await loadScripts(setup.platforms);
speak(setup.texts);
for (const each of document.querySelectorAll("[data-stage]")) each.hidden = each.dataset.stage !== setup.stage;
document.body.className = setup.stage;
if (setup.stage === "own") offerOwn(setup);

const windows = addPanes(setup.panes, scripts, play);
const groups = new Chats(byId("groups"), scripts, play);
const screens = windows.size ? [...windows.keys()] : ["inbox"];
offerTabs(["agent", ...screens, "results"]);
offerWorkflows(setup, async () => {
  await refresh();
  showOneOf(theirScreens.length ? theirScreens : screens);
});
offerPeople(setup, (viewer) => {
  person = viewer.id;
  theirScreens = screens.filter((platform) => platform in viewer.accounts);
  bringForward(theirScreens);
  if (windows.has(shown()) && theirScreens.length && !theirScreens.includes(shown())) showOneOf(theirScreens);
  for (const [platform, { chats }] of windows) chats.changeViewer(platform in viewer.accounts);
  refreshOrReport();
});
// It shrinks as the calls below it come in, and its last line matters most.
new ResizeObserver(() => showNewest(byId("timeline"))).observe(byId("timeline"));
keepRefreshing();
