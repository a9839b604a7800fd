// The annotator's page: an introduction, the tasks, and the end with its survey.

import { call } from "./api.js";
import { correctionProblem } from "./controls.js";
import { button, byId, captioned, h, language, present, tell, text } from "./dom.js";
import { ignoreSecondClick } from "./double_click.js";
import { effort, measure } from "./effort.js";
import { MODES, isUnedited } from "./modes.js";
import { Session, same } from "./session.js";
import { survey } from "./survey.js";

const POLL_MS = 1500;
const secret = location.hash.slice(1);
const [stage, message] = [byId("stage"), byId("message")];
let session, campaign, tasks;
/**
 * The screen that is shown. Keys call `next`, `back`, `pause` and `press`. `update` is called when the session
 * changes, and `leave` before it is replaced. A `final` screen stays when the campaign closes.
 */
let screen = {};
/** The code of the last key pressed, if that key started an action. */
let actingKey;

const refresh = () => session.refresh().catch(() => {});
const countOf = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

function show(actions, ...content) {
  screen.leave?.();
  screen = actions;
  measure(null);
  ignoreSecondClick();
  stage.replaceChildren(...present(content));
  // Messages stand above the screen's buttons, since a long task pushes the top of the page out of sight.
  const buttons = stage.querySelector(":scope > .actions");
  if (buttons) buttons.before(message);
  else stage.append(message);
  stage.focus({ preventScroll: true });
  scrollTo(0, 0);
}

/** The badge's text and style. It says "Saved" only if the server has everything that the annotator entered. */
function savedState({ drafts, waiting, refused }) {
  const { outbox } = session;
  const queued = outbox.waiting.keys().length;
  const lost = (screen.final ? new Set([...drafts, ...waiting]).size : refused.length) + (outbox.refusal("survey") ? 1 : 0);
  if (lost) return [`${lost} not saved`, "bad"];
  if (queued && outbox.offline) return [outbox.waiting.inMemoryOnly ? "Not sent yet. Keep this page open." : `${queued} kept on this device`, "open"];
  if (queued) return ["Saving…", ""];
  return drafts.length || session.surveyDraft ? ["Not sent yet", "open"] : ["Saved", "good"];
}

function showStatus() {
  const unstored = session.unstored();
  const pending = screen.final ? [] : unstored.waiting.filter((position) => !unstored.refused.includes(position));
  const done = tasks.filter((task, position) => task.answer || pending.includes(position)).length;
  const [words, tone] = savedState(unstored);
  Object.assign(byId("progress"), { max: tasks.length || 1, value: done });
  byId("count").textContent = `${done} of ${tasks.length} done`;
  if (byId("saved").textContent !== words) Object.assign(byId("saved"), { textContent: words, className: `badge ${tone}` });
  const [refused] = unstored.refused;
  if (screen.final) tell(null);
  else if (refused !== undefined) tell(`Task ${refused + 1} was not saved. ${session.refusal(refused)}`);
  else if (session.superseded !== null) tell(`Task ${session.superseded + 1} has a newer answer from another tab or device, which is kept. Go back if you want to change it.`, "open");
  else tell(null);
}

function update() {
  if (session.linkRefusal && !screen.final) show({ final: true }, h("h1", {}, "Sorry"), h("p", {}, session.linkRefusal), h("p", {}, "Answers that are not saved stay in this browser, and are sent when you open the new link here."));
  else if (campaign.closed && !screen.final) showClosed();
  screen.update?.();
  showStatus();
}

function guidance(mode) {
  return [h("p", {}, mode.help), campaign.instructions && h("p", { class: "source text context", dir: "auto" }, campaign.instructions)];
}

function showIntroduction() {
  const next = () => go(0);
  show(
    { next },
    h("h1", {}, `Welcome, ${campaign.annotator}`),
    guidance(MODES[campaign.mode]),
    h("p", {}, `${campaign.live ? "" : `There are ${tasks.length} tasks. Some may come twice, on purpose. `}You can go back to change an answer, and you can stop at any time: this link brings you back to where you were.`),
    h("p", { class: "soft" }, "Your answers are stored under your name, with the time, keystrokes and clicks that they took."),
    h("div", { class: "actions" }, button("Start", next, "primary")),
  );
}

function showPause(position) {
  const next = () => go(position);
  show({ next, pause: next }, h("h1", {}, "Paused"), h("p", {}, "The clock has stopped, and your work is kept."), h("div", { class: "actions" }, button("Go on", next, "primary")));
}

function showTask(position) {
  const [task, mode] = [tasks[position], session.mode(position)];
  let said = session.said(position);
  const problem = () => correctionProblem(task.translation, said.correction);
  const refusal = h("p", { class: "notice bad", role: "alert", hidden: true });

  function edit(now) {
    said = now;
    refusal.hidden = true;
    session.edit(position, said);
  }

  function next() {
    if (same(said, {})) return;
    if (problem()) return Object.assign(refusal, { textContent: problem(), hidden: false });
    session.superseded = null;
    session.submit(position, effort());
    go(position + 1);
  }

  /** Leaving submits a change to an earlier answer. In `choice`, just viewing the other control is no change. */
  function leaveFor(destination) {
    const answer = session.answer(position);
    const onlyLooked = isUnedited(task, said) && !Object.keys(said).some((name) => name in (answer ?? {}));
    if (answer && !same(said, answer) && !onlyLooked && !problem()) session.submit(position, effort());
    go(destination);
  }

  function update() {
    if (!same(said, session.said(position))) return go(position);
    onward.disabled = same(said, {});
    outdated.hidden = !session.draft(position)?.outdated;
  }

  const back = () => leaveFor(position - 1);
  const pause = () => showPause(position);
  const leave = () => session.keepEffort(position, effort());
  const onward = button(["Next ", h("kbd", {}, "Enter")], next, "primary");
  const restore = button("Show the unsent change", () => session.edit(position, session.draft(position).said));
  const outdated = h("p", { class: "notice open" }, "This is your latest answer. This browser also has a change that was never sent, which Next discards. ", restore);
  const alternative = { get: () => session.alternatives.get(position), set: (other) => (other ? session.alternatives.set(position, other) : session.alternatives.delete(position)) };
  const control = mode.build(task, said, edit, alternative);
  const around = (sources) => sources.map((source) => h("p", { class: "context", ...language("source") }, source));
  const skip = position < session.firstOpen() - 1 && button("To the end", () => leaveFor(session.firstOpen()), "quiet");
  show(
    { next, back, pause, update, leave, press: control.press },
    h("div", { class: "stack tight" }, h("span", { class: "soft" }, `Task ${position + 1}`), h("h1", {}, mode.question)),
    captioned("Original", h("div", { class: "source" }, around(task.before), text("source", task.source), around(task.after))),
    task.proposed.length > 0 && h("p", { class: "soft" }, "A model has proposed marks. It is often wrong, so check each of them."),
    control.element,
    outdated,
    refusal,
    h("details", {}, h("summary", {}, "Instructions"), guidance(mode), h("p", { class: "soft keys" }, "Enter goes on, Shift + Enter makes a new line, Page Up goes back, and Escape pauses.")),
    h("div", { class: "actions footer" }, button("Back", back), button("Pause", pause, "quiet"), skip, onward),
  );
  control.focus?.();
  measure(session.effort(position));
}

/** The screen after the last task. A live campaign gets more tasks as its learner creates them. */
function showEnd() {
  const position = tasks.length;
  const back = position > 0 && (() => go(position - 1));
  const [heading, advice] = [h("h1"), h("p")];
  const questions = campaign.questions.length > 0 ? survey(session) : null;
  let unfinished;
  const finish = button("", () => go(unfinished), "primary");

  function update() {
    if (position < tasks.length) return go(position);
    const { drafts, refused } = session.unstored();
    unfinished = Math.min(session.firstOpen(), ...drafts, ...refused);
    Object.assign(finish, { textContent: `Go to task ${unfinished + 1}`, hidden: unfinished === position });
    if (unfinished < position) [heading.textContent, advice.textContent] = ["Not finished yet", `Task ${unfinished + 1} has an answer or a change that is not saved.`];
    else if (campaign.live) [heading.textContent, advice.textContent] = ["No task is waiting", "The next one will appear here by itself. You can also come back later."];
    else [heading.textContent, advice.textContent] = ["All done. Thank you!", "You can close this page when it says “Saved” above."];
    questions?.update();
  }

  const end = { back, update };
  show(end, heading, advice, questions?.element, h("div", { class: "actions start" }, finish, back && button("Back to the tasks", back)));
  const poll = () => screen === end && refresh().then(() => setTimeout(poll, POLL_MS));
  if (campaign.live) poll();
}

/** A live campaign also ends when it is closed. */
function showClosed() {
  const [heading, loss] = [h("h1"), h("p", { class: "notice bad", role: "alert" })];

  function update() {
    const { drafts, waiting } = session.unstored();
    const lost = new Set([...drafts, ...waiting]).size;
    const complete = campaign.live && !lost && tasks.every((task) => task.answer);
    const missed = [lost > 0 && countOf(lost, "answer"), (session.outbox.waiting.get("survey") || session.surveyDraft) && "your survey"].filter(Boolean);
    heading.textContent = complete ? "All done. Thank you!" : "This campaign is closed";
    Object.assign(loss, { textContent: `It closed before ${missed.join(" and ")} could be saved.`, hidden: !missed.length });
  }

  show({ final: true, update }, heading, loss, h("p", {}, "Thank you for your help."));
}

function go(position) {
  if (position < 0) showIntroduction();
  else if (position < tasks.length) showTask(position);
  else showEnd();
  update();
}

function onKey(event) {
  if (event.isComposing || event.altKey) return;
  const typing = event.target.closest("textarea, select");
  // Enter belongs to a button or a summary in focus, unless that is an answer which is already chosen.
  const owned = event.target.closest("button:not(.answer[aria-pressed=true]), summary, a");
  let action = { PageUp: screen.back, Escape: screen.pause }[event.key];
  if (event.key === "Enter" && !event.shiftKey && !owned) action = screen.next;
  // Match the physical key too, for layouts whose digits need Shift.
  const digit = /^([1-5])$/.exec(event.key) ?? /^Digit([1-5])$/.exec(event.code);
  if (digit && !typing && !event.ctrlKey && !event.metaKey && screen.press) action = () => screen.press(+digit[1]);
  // A key that is held down must neither act again nor type into the editor that it has just opened.
  if (action || (event.repeat && event.code === actingKey)) event.preventDefault();
  if (event.repeat) return;
  actingKey = action && event.code;
  if (action) action();
}

async function start() {
  try {
    campaign = await call("GET", "/v1/annotation", undefined, secret || "none");
  } catch (failure) {
    if (failure.passing) setTimeout(start, 3000);
    return show({}, h("h1", {}, failure.passing ? "Waiting for the server…" : "Sorry"), h("p", {}, failure.message));
  }
  for (const [side, { code, dir }] of Object.entries(campaign.languages ?? {})) Object.assign(document.body.dataset, { [`${side}Lang`]: code, [`${side}Dir`]: dir });
  byId("who").textContent = `${campaign.campaign} · ${campaign.annotator}`;
  byId("bar").hidden = false;
  tasks = campaign.tasks;
  session = new Session(campaign, secret, update);
  addEventListener("keydown", onKey);
  addEventListener("pagehide", () => screen.leave?.());
  // The annotator may have worked on another device meanwhile.
  for (const name of ["visibilitychange", "focus", "online"]) addEventListener(name, () => document.hidden || refresh());
  const { drafts } = session.unstored();
  // Open a task whose answer was being changed, or else the first unanswered task.
  const position = Math.min(session.firstOpen(), ...drafts);
  go(position > 0 || drafts.length > 0 || session.wasOpened(0) ? position : -1);
  session.outbox.flush();
}

addEventListener("hashchange", () => location.reload());
start();
