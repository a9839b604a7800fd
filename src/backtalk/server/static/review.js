// The review page: approving, editing and rejecting one line after another, and undoing an answer.

import { call, newId } from "./api.js";
import { changes } from "./changes.js";
import { button, byId, captioned, h, language, present, tell, text } from "./dom.js";
import { ignoreSecondClick } from "./double_click.js";
import { markupProblem, reasonList, suggestionButton } from "./review_line.js";

const AT_ONCE = 20;
const MAX_LISTED = 1000;
const PREVIEWED = 5;

let items = [];
/** The position of the selected suggestion, and the text that is being edited, if any. */
let [chosen, draft] = [0, null];
let busy = false;
/** The answer that was last sent without success. Sending it again under its id cannot store it twice. */
let unsure = null;
/** The text that the reviewer was warned about. Saving it again confirms it. */
let warned = null;
/** What the keys do at the moment. */
let shortcuts = {};
const skipped = new Set();
const answered = [];

const suggestion = () => items[0].suggestions[chosen];
const corrections = () => items[0].suggestions.filter((each) => each.correction !== null);
const idsOf = (suggestions) => suggestions.flatMap((each) => each.ids);

function setActions(...actions) {
  shortcuts = Object.fromEntries(actions.map(([, key, run]) => [key.toLowerCase(), run]));
  const buttons = actions.map(([label, key, run, kind]) => button([label, " ", h("kbd", {}, key)], () => busy || run(), kind));
  byId("actions").replaceChildren(...buttons);
}

function editor(item) {
  const preview = text("target", changes(item.translation, draft));
  const oninput = (event) => {
    draft = event.target.value;
    preview.replaceChildren(...present(changes(item.translation, draft)));
  };
  const field = h("textarea", { id: "editor", "aria-label": "Your correction", ...language("target"), oninput });
  field.value = draft;
  return [captioned("Your correction", field), captioned("Your changes", preview)];
}

function showLine(item) {
  const repeated = item.suggestions[0]?.reasons ?? [];
  const choose = (at) => () => {
    if (busy) return;
    chosen = at;
    show();
  };
  const suggestions = () => item.suggestions.map((_, at) => suggestionButton(item, at, chosen, choose(at)));
  const parts = [
    reasonList(item.reasons.filter((reason) => !repeated.includes(reason))),
    captioned("Source", text("source", item.source)),
    captioned("Served now", text("target", item.translation)),
    draft === null ? suggestions() : editor(item),
  ];
  byId("line").replaceChildren(...present(parts));
  if (draft !== null) {
    setActions(["Cancel", "Esc", cancel], ["Save", "Enter", save, "primary"]);
    return "Your correction is served as soon as it is saved.";
  }
  setActions(["Skip", "S", skip], ["Reject", "R", reject], ["Edit", "E", edit], ["Approve", "A", approve, "primary"]);
  item.suggestions.forEach((_, at) => (shortcuts[at + 1] = choose(at)));
  if (!suggestion()) return "Approve keeps this translation. Reject gives it a thumb down, and it is still served.";
  if (suggestion().correction === null) return "Approve lets training use the selected text. Reject keeps it out.";
  return `Approve serves the selected suggestion at once${corrections().length > 1 ? ", and rejects the other corrections" : ""}.`;
}

function showEnd() {
  const rest = skipped.size ? `There is nothing to review but the lines that you skipped: ${skipped.size}.` : "There is nothing to review.";
  byId("line").replaceChildren(h("p", {}, rest));
  setActions(["Look again", "L", lookAgain]);
  return "Lines appear here when the server translates them, and when visitors rate or correct them.";
}

function show() {
  ignoreSecondClick();
  tell(null);
  byId("help").textContent = items.length ? showLine(items[0]) : showEnd();
  byId("queue").replaceChildren(...items.slice(1, 1 + PREVIEWED).map((item) => h("li", {}, h("span", language("source"), item.source))));
  byId("next").hidden = items.length < 2;
  showAnswered();
  (byId("editor") ?? byId("card")).focus();
}

function showAnswered() {
  byId("undo").hidden = !answered.length;
  byId("undo").disabled = draft !== null;
}

function report(outcome, content) {
  byId("last").hidden = false;
  byId("undo-message").hidden = true;
  byId("saved").replaceChildren(h("strong", {}, outcome), " ", content);
}

/** Run one request at a time. Keys and clicks do nothing meanwhile. */
async function exclusively(work) {
  byId("actions").ariaBusy = busy = true;
  byId("editor")?.toggleAttribute("readonly", true);
  try {
    await work();
  } finally {
    byId("actions").ariaBusy = busy = false;
    byId("editor")?.toggleAttribute("readonly", false);
  }
}

function explain(failure, otherwise) {
  if (failure.status === 401) return "You are signed out. Sign in in another tab, and try again.";
  return failure.status ? failure.message : `The server did not answer. ${otherwise}`;
}

/** A correction also changes the translations of similar lines. If this fails, the earlier translation is shown. */
async function refreshTranslation(item) {
  item.translation = await call("POST", "/dashboard/review/served", { source: item.source }).catch(() => item.translation);
}

/** Show the first line of the list, and fetch a new list if it is empty. */
async function advance(list) {
  [items, chosen, draft, warned] = [list, 0, null, null];
  if (items.length) {
    await refreshTranslation(items[0]);
    return show();
  }
  byId("line").replaceChildren(h("p", { class: "soft" }, "Choosing the lines…"));
  byId("help").textContent = "";
  tell(null);
  setActions();
  showAnswered();
  try {
    const review = await call("GET", `/v1/review?top=${Math.min(MAX_LISTED, AT_ONCE + skipped.size)}`);
    items = review.items.filter((item) => !skipped.has(item.source));
    show();
  } catch (failure) {
    byId("line").replaceChildren();
    setActions(["Try again", "T", () => exclusively(() => advance([]))]);
    tell(`The lines could not be loaded. ${explain(failure, "")}`);
  }
}

function lookAgain() {
  skipped.clear();
  exclusively(() => advance([]));
}

function skip() {
  skipped.add(items[0].source);
  exclusively(() => advance(items.slice(1)));
}

/** Store an answer on the first line. The line stays if it has suggestions that the answer did not decide on. */
function send(outcome, decision) {
  const [item] = items;
  const fields = { source: item.source, translation: item.translation, approve: [], reject: [], ...decision };
  const content = JSON.stringify(fields);
  if (unsure?.content !== content) unsure = { content, id: newId() };
  const answer = { id: unsure.id, ...fields };
  exclusively(async () => {
    try {
      await call("POST", "/dashboard/review/answer", answer);
    } catch (failure) {
      tell(`This is not saved yet. ${explain(failure, "Try again.")}`);
      return byId("message").scrollIntoView({ block: "nearest" });
    }
    unsure = null;
    answered.push({ item, answer });
    const served = answer.correction && h("bdi", language("target"), changes(item.translation, answer.correction));
    report(outcome, served || h("bdi", language("source"), item.source));
    const suggestions = item.suggestions.filter((each) => ![...answer.approve, ...answer.reject].includes(each.ids[0]));
    const rest = { ...item, suggestions, translation: answer.correction ?? item.translation, reasons: [] };
    await advance([...(suggestions.length ? [rest] : []), ...items.slice(1)]);
  });
}

function correct(correction, approved) {
  const problem = markupProblem(items[0].source, correction);
  if (problem && warned !== correction) {
    warned = correction;
    ignoreSecondClick();
    return tell(`${problem.replaceAll("`", "'")} To serve it anyway, ${draft === null ? "approve" : "save"} it again.`, "open");
  }
  const others = corrections().filter((each) => each !== approved);
  send("Saved, and served from now on:", { correction, approve: approved?.ids ?? [], reject: idsOf(others) });
}

function approve() {
  if (suggestion()?.correction === null) send("Saved. Approved the visitor's text for:", { approve: suggestion().ids });
  else correct(suggestion()?.correction ?? items[0].translation, suggestion());
}

function reject() {
  if (suggestion()) send("Saved. Rejected the suggestion for:", { reject: suggestion().ids });
  else send("Saved. Gave a thumb down to the translation of:", { rating: "down" });
}

const startingText = () => suggestion()?.correction ?? items[0].translation;
const hasEdits = () => draft !== null && draft !== startingText();

function edit() {
  draft = startingText();
  show();
}

function cancel() {
  if (hasEdits() && !confirm("Discard your changes to this line?")) return;
  draft = null;
  show();
}

function save() {
  if (!draft.trim()) return tell("The correction is empty. Write the translation, or cancel and reject the line.");
  correct(draft, corrections().find((each) => each.correction === draft));
}

function undo() {
  if (busy || draft !== null || !answered.length) return;
  const { item, answer } = answered.at(-1);
  exclusively(async () => {
    try {
      await call("POST", "/dashboard/review/undo", answer);
    } catch (failure) {
      byId("undo-message").textContent = `This is not undone yet. ${explain(failure, "Try again.")}`;
      byId("undo-message").hidden = false;
      return;
    }
    answered.pop();
    report("Undone: your answer on", h("bdi", language("source"), item.source));
    await advance([item, ...items.filter((each) => each.source !== item.source)]);
  });
}

addEventListener("keydown", (event) => {
  const key = event.key === "Escape" ? "esc" : event.key?.toLowerCase();
  // The key that opened the editor may still be held.
  if (event.repeat && key === "e" && draft !== null && !hasEdits()) return event.preventDefault();
  if (key === "enter" && event.target.closest("button, a")) return event.repeat && event.preventDefault();
  const isModified = event.altKey || (key === "enter" ? event.shiftKey : event.ctrlKey || event.metaKey);
  const run = key === "u" && draft === null ? undo : shortcuts[key];
  if (!run || isModified || event.isComposing) return;
  event.preventDefault();
  if (!event.repeat && !busy) run();
});
addEventListener("beforeunload", (event) => hasEdits() && event.preventDefault());
byId("undo").addEventListener("click", undo);
exclusively(() => advance([]));
