// The annotator's page: an introduction, the tasks, and the end with its survey.

import { call } from "./api.js";
import { byId, captioned, h, language, present, tell, text } from "./dom.js";
import { effort, measure } from "./effort.js";
import { MODES } from "./modes.js";
import { Kept, Outbox } from "./outbox.js";

const EFFORT = ["revision", "seconds", "keystrokes", "clicks"];
const ASKING_MS = 1500;
const secret = location.hash.slice(1);
const stage = byId("stage");
let campaign, tasks, drafts, outbox;
/** What keys do on the screen that is shown: `next`, `back`, `pause` and `press`. Also `keep`, to save a draft. */
let screen = {};

const saidIn = (answer) => Object.fromEntries(Object.entries(answer).filter(([name]) => !EFFORT.includes(name)));
const button = (label, onclick, kind) => h("button", { type: "button", class: kind, onclick }, label);
const firstOpen = () => (tasks.every((task) => task.answer) ? tasks.length : tasks.findIndex((task) => !task.answer));

function show(actions, ...content) {
  screen.keep?.();
  screen = actions;
  measure(null);
  stage.replaceChildren(...present(content));
  stage.focus({ preventScroll: true });
  scrollTo(0, 0);
}

function showStatus(failure) {
  const done = tasks.filter((task) => task.answer).length;
  const waiting = outbox.waiting.size;
  Object.assign(byId("progress"), { max: tasks.length || 1, value: done });
  byId("count").textContent = `${done} of ${tasks.length} done`;
  byId("saved").textContent = !waiting ? "Saved" : failure ? `${waiting} kept on this device` : "Saving…";
  byId("saved").className = `badge ${!waiting ? "good" : failure ? "open" : ""}`;
  const task = failure?.path.match(/\d+$/);
  tell(failure && !failure.passing ? `${task ? `Task ${+task[0] + 1}` : "The survey"} was not saved. ${failure.message}` : null);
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
  const task = tasks[position];
  const mode = MODES[task.mode ?? campaign.mode];
  const earlier = drafts.get(`${position}`) ?? task.answer ?? {};
  let said = { ...(Object.keys(saidIn(earlier)).length ? saidIn(earlier) : mode.blank?.(task)) };

  const isNew = () => !task.answer || JSON.stringify(said) !== JSON.stringify(saidIn(task.answer));
  const keep = () => (isNew() ? drafts.set(`${position}`, { ...said, ...effort() }) : drafts.delete(`${position}`));

  function next() {
    if (!Object.keys(said).length) return;
    if (isNew()) {
      task.answer = { ...said, ...effort(), revision: Math.max(Date.now(), (task.answer?.revision ?? 0) + 1) };
      outbox.put(`tasks/${position}`, task.answer);
    }
    go(position + 1);
  }

  const back = () => (position ? go(position - 1) : showIntroduction());
  const pause = () => showPause(position);
  const onward = button(["Next ", h("kbd", {}, "Enter")], next, "primary");
  const control = mode.build(task, said, (now) => {
    said = now;
    onward.disabled = false;
    keep();
  });
  onward.disabled = !Object.keys(said).length;
  const around = (sources) => sources.map((source) => h("p", { class: "context", ...language("source") }, source));
  const skip = position < firstOpen() - 1 && button("To the end", () => go(firstOpen()), "quiet");
  show(
    { next, back, pause, keep, press: control.press },
    h("div", { class: "stack tight" }, h("span", { class: "soft" }, `Task ${position + 1}`), h("h1", {}, mode.question)),
    captioned("Original", h("div", { class: "source" }, around(task.before), text("source", task.source), around(task.after))),
    task.proposed.length > 0 && h("p", { class: "soft" }, "A model has proposed marks. It is often wrong, so check each of them."),
    control.element,
    h("details", {}, h("summary", {}, "Instructions"), guidance(mode), h("p", { class: "soft keys" }, "Enter goes on, Shift + Enter makes a new line, Page Up goes back, and Escape pauses.")),
    h("div", { class: "actions footer" }, button("Back", back), button("Pause", pause, "quiet"), skip, onward),
  );
  control.focus?.();
  measure(earlier);
}

function survey() {
  const answers = { ...campaign.survey, ...outbox.waiting.get("survey"), ...drafts.get("survey") };
  const fields = campaign.questions.map(({ name, text, options }) => {
    const field = options.length ? h("select", { name }, ["", ...options].map((option) => h("option", {}, option))) : h("textarea", { name, dir: "auto", maxlength: 5000 });
    field.value = answers[name] ?? "";
    return h("label", { class: "stack tight" }, text, field);
  });
  const read = () => Object.fromEntries([...new FormData(form)].filter(([, value]) => value));
  const form = h("form", { class: "stack", oninput: () => drafts.set("survey", read()) }, fields, h("div", { class: "actions" }, h("button", { class: "primary" }, "Send")));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    outbox.put("survey", (campaign.survey = read()));
    drafts.delete("survey");
    form.replaceWith(h("p", { class: "notice good", role: "status" }, "Thank you for your answers."));
  });
  return [h("p", {}, "Would you answer a few questions about the task? Each is optional."), form];
}

/** A live campaign's tasks come as its learner makes them. */
async function awaitTask(position, back) {
  const waiting = { back };
  show(waiting, h("h1", {}, "No task is waiting"), h("p", {}, "The next one will appear here by itself. You can also come back later."), back && h("div", { class: "actions start" }, button("Back to the tasks", back)));
  while (screen === waiting) {
    const now = await call("GET", "/v1/annotation", undefined, secret).catch(() => null);
    tasks.push(...(now?.tasks.slice(tasks.length) ?? []));
    campaign.closed = now?.closed;
    if (screen === waiting && (campaign.closed || position < tasks.length)) {
      showStatus();
      return go(position);
    }
    await new Promise((wake) => setTimeout(wake, ASKING_MS));
  }
}

function go(position) {
  if (position < tasks.length && !campaign.closed) return showTask(position);
  const back = tasks.length > 0 && !campaign.closed && (() => go(tasks.length - 1));
  if (campaign.live && !campaign.closed) return awaitTask(position, back);
  show(
    { back },
    h("h1", {}, "All done. Thank you!"),
    h("p", {}, "You can close this page when it says “Saved” above."),
    campaign.questions.length > 0 && survey(),
    back && h("div", { class: "actions start" }, button("Back to the tasks", back)),
  );
}

function onKey(event) {
  if (event.isComposing || event.repeat || event.altKey) return;
  const typing = event.target.closest("textarea, select");
  // Enter belongs to a button or a summary in focus, unless that is an answer which is already chosen.
  const owned = event.target.closest("button:not([aria-pressed=true]), summary, a");
  let action = { PageUp: screen.back, Escape: screen.pause }[event.key];
  if (event.key === "Enter" && !event.shiftKey && !owned) action = screen.next;
  const digit = /^(?:Digit|Numpad)?([1-5])$/.exec(event.code) ?? /^([1-5])$/.exec(event.key);
  if (digit && !typing && !event.ctrlKey && !event.metaKey && screen.press) action = () => screen.press(+digit[1]);
  if (!action) return;
  event.preventDefault();
  action();
}

async function start() {
  try {
    campaign = await call("GET", "/v1/annotation", undefined, secret || "none");
  } catch (failure) {
    if (failure.passing) setTimeout(start, 3000);
    return show({}, h("h1", {}, failure.passing ? "Waiting for the server…" : "Sorry"), h("p", {}, failure.message));
  }
  byId("who").textContent = `${campaign.campaign} · ${campaign.annotator}`;
  tasks = campaign.tasks;
  drafts = new Kept(`${campaign.id} draft`);
  outbox = new Outbox(campaign.id, secret, showStatus);
  tasks.forEach((task, position) => (task.answer = outbox.waiting.get(`tasks/${position}`) ?? task.answer));
  byId("bar").hidden = false;
  outbox.flush();
  if (campaign.closed) return show({}, h("h1", {}, "This campaign is closed"), h("p", {}, "Thank you for your help."));
  addEventListener("keydown", onKey);
  addEventListener("pagehide", () => screen.keep?.());
  // An answer that was being changed comes before the first that is missing.
  const position = Math.min(firstOpen(), ...[...drafts.keys()].map(Number).filter(Number.isInteger));
  if (position || drafts.size) go(position);
  else showIntroduction();
}

addEventListener("hashchange", () => location.reload());
start();
