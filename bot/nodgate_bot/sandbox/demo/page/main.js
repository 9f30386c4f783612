// Keeps the page in step with the simulators, and sends the visitor's moves to them.

import { offerPeople, offerScenarios, showChanges, timelineEvent } from "./controls.js";
import { byId, consoleAddress, feed } from "./dom.js";
import { language, say, speak } from "./language.js";
import { showLedger } from "./ledger.js";
import { showModal } from "./modal.js";
import { slackMessage } from "./slack.js";
import { announce, offerTabs, show } from "./tabs.js";
import { groupMessage, phoneMessage } from "./wecom.js";

const REFRESH_MS = 400;
const STOPPED = "The demo has stopped. Run “nodgate demo” again, then reload this page.";

let person;
let asked = 0;
let drawn = 0;

async function call(path, options) {
  const response = await fetch(`/${language}${path}`, options).catch(() => Promise.reject(new Error(say(STOPPED))));
  const body = await response.json();
  if (!response.ok) throw new Error(body.message);
  return body;
}

function report(problem) {
  if (byId("problem").textContent !== problem) byId("problem").textContent = problem;
}

/** True if the move was made. */
async function play(move, details) {
  report("");
  try {
    const body = JSON.stringify({ person, ...details });
    await call(`/moves/${move}`, { method: "POST", headers: { "Content-Type": "application/json" }, body });
    await refresh();
    return true;
  } catch (error) {
    if (error.message === say(STOPPED)) showModal(null);
    report(error.message);
    return false;
  }
}

async function refresh() {
  const [turn, viewer] = [++asked, person];
  const state = await call(`/state?${new URLSearchParams({ person })}`);
  if (turn < drawn || viewer !== person) return; // overtaken on the way
  drawn = turn;
  if (byId("problem").textContent === say(STOPPED)) report("");
  for (const label of document.querySelectorAll(".viewer")) label.textContent = person;
  if (feed(byId("channel"), state.channel, (message) => slackMessage(message, play))) announce("approvals");
  if (feed(byId("team"), state.team, (message) => slackMessage(message, play))) announce("team");
  if (feed(byId("phone"), state.phone, (message) => phoneMessage(message, play))) announce("wecom");
  if (feed(byId("group"), state.group, groupMessage)) announce("results");
  if (showChanges(state.changes)) announce("agent");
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
speak(setup.texts);
offerTabs();
const askThenLook = (move) => async (details) => (await play(move, details)) && show("slack");
offerScenarios(setup.scenarios, askThenLook("start"), askThenLook("revise"));
byId("say").onsubmit = async (event) => {
  event.preventDefault();
  if (await play("wecom-say", { text: event.target.elements.text.value })) event.target.reset();
};
offerPeople(setup.people, (name) => {
  person = name;
  signingIn = signingIn.then(signIn).catch((error) => report(error.message));
  refreshOrReport();
});
keepRefreshing();
