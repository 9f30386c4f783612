// Keeps the page in step with the simulators, and sends the visitor's moves to them.

import { offerPeople, offerScenarios, timelineEvent } from "./controls.js";
import { byId, consoleAddress, feed } from "./dom.js";
import { showLedger } from "./ledger.js";
import { showModal } from "./modal.js";
import { slackMessage } from "./slack.js";
import { groupMessage, phoneMessage } from "./wecom.js";

const REFRESH_MS = 400;
const STOPPED = "The demo has stopped. Run “nodgate demo” again, then reload this page.";

let person;
let asked = 0;
let drawn = 0;

async function call(path, options) {
  const response = await fetch(path, options).catch(() => Promise.reject(new Error(STOPPED)));
  const body = await response.json();
  if (!response.ok) throw new Error(body.message);
  return body;
}

function report(problem) {
  if (byId("problem").textContent !== problem) byId("problem").textContent = problem;
}

async function play(move, details) {
  report("");
  try {
    const body = JSON.stringify({ person, ...details });
    await call(`/moves/${move}`, { method: "POST", headers: { "Content-Type": "application/json" }, body });
    await refresh();
  } catch (error) {
    if (error.message === STOPPED) showModal(null);
    report(error.message);
  }
}

async function refresh() {
  const [turn, viewer] = [++asked, person];
  const state = await call(`/state?${new URLSearchParams({ person })}`);
  if (turn < drawn || viewer !== person) return; // overtaken on the way
  drawn = turn;
  if (byId("problem").textContent === STOPPED) report("");
  for (const label of document.querySelectorAll(".viewer")) label.textContent = person;
  feed(byId("channel"), state.channel, (message) => slackMessage(message, play));
  feed(byId("phone"), state.phone, (message) => phoneMessage(message, play));
  feed(byId("group"), state.group, groupMessage);
  feed(byId("timeline"), state.timeline, timelineEvent);
  showLedger(state.ledger);
  showModal(state.modal, play);
}

const refreshOrReport = () => refresh().catch((error) => report(error.message));

async function keepRefreshing() {
  await refreshOrReport();
  setTimeout(keepRefreshing, REFRESH_MS);
}

async function signIn() {
  byId("console").hidden = true;
  const answer = await call(`/sign-in?${new URLSearchParams({ person })}`, { method: "POST" });
  Object.assign(byId("console"), { href: consoleAddress(answer.console), hidden: false });
}

let signingIn = Promise.resolve();
const setup = await call("/setup");
byId("channel-name").textContent = setup.channel;
offerScenarios(setup.scenarios, (run) => play("start", run));
offerPeople(setup.people, (name) => {
  person = name;
  signingIn = signingIn.then(signIn).catch((error) => report(error.message));
  refreshOrReport();
});
keepRefreshing();
