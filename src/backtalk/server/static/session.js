// The state of an annotator's answers. An answer is first a draft, then waits in the outbox, and then is stored.
//
// Of two answers to a task, the server keeps the one with the higher revision. The revision is the time of the last
// edit, so an old draft that is submitted late loses against a newer answer. An unedited task gets the lowest revision.

import { call } from "./api.js";
import { MODES, isUnedited } from "./modes.js";
import { Outbox } from "./outbox.js";
import { BrowserStore } from "./storage.js";

const EFFORT = ["seconds", "keystrokes", "clicks"];
const BOOKKEEPING = [...EFFORT, "revision", "base"];

const pathOf = (position) => `tasks/${position}`;
const positionIn = (key) => Number(/\d+$/.exec(key)?.[0]);
const newest = (first, second) => ((second?.revision ?? 0) > (first?.revision ?? 0) ? second : first);
const saidIn = (answer) => Object.fromEntries(Object.entries(answer ?? {}).filter(([name]) => !BOOKKEEPING.includes(name)));
const fingerprint = (answer) => JSON.stringify(Object.entries(saidIn(answer)).sort());

/** Whether two answers have the same content, whatever their effort and revision. */
export const same = (first, second) => fingerprint(first) === fingerprint(second);

/** For a draft with no recorded base. A draft begun from an answer adds to that answer's effort. */
function continues(draft, answer) {
  const gains = EFFORT.map((name) => (draft[name] ?? 0) - (answer[name] ?? 0));
  return gains.every((gain) => gain >= 0) && gains.slice(1).some((gain) => gain > 0);
}

/** `changed()` is called whenever anything here changes, in this tab or another. */
export class Session {
  /** The server's message, once it refuses the link. */
  linkRefusal = null;
  /** The position of the last answer that was discarded because the server had a newer one. */
  superseded = null;
  #secret;
  #changed;
  #drafts;
  #efforts;

  constructor(campaign, secret, changed) {
    this.campaign = campaign;
    this.tasks = campaign.tasks;
    this.#secret = secret;
    this.#changed = changed;
    this.#drafts = new BrowserStore(`${campaign.id} draft`);
    this.#efforts = new BrowserStore(`${campaign.id} effort`);
    /** In `choice`, the marks while the annotator corrects, and the correction while they mark. */
    this.alternatives = new BrowserStore(`${campaign.id} alternative`);
    this.outbox = new Outbox(campaign.id, (path, body) => this.#send(path, body), changed);
    this.#drafts.watch(changed);
    this.outbox.waiting.watch((path, body, delivered) => {
      if (!body && delivered) this.#noteStored(path, delivered);
      changed();
    });
    addEventListener("beforeunload", (event) => (this.outbox.waiting.inMemoryOnly || this.#drafts.inMemoryOnly) && event.preventDefault());
  }

  mode(position) {
    return MODES[this.tasks[position].mode ?? this.campaign.mode];
  }

  /** The newest submitted answer, whether it is stored or still in the outbox. */
  answer(position) {
    return newest(this.tasks[position].answer, this.outbox.waiting.get(pathOf(position)));
  }

  /** An edit that is not submitted, if any. It is `outdated` if the task got another answer after the edit began. */
  draft(position) {
    const [task, draft, answer] = [this.tasks[position], this.#drafts.get(position), this.answer(position)];
    if (same(draft, {}) || same(draft, answer ?? this.mode(position).blank?.(task))) return null;
    if (!answer) return { said: saidIn(draft), outdated: false };
    const current = "base" in draft ? draft.base === answer.revision : continues(draft, answer);
    if (isUnedited(task, draft) && !current) return null;
    return { said: saidIn(draft), outdated: !current || (isUnedited(task, draft) && !("base" in draft)) };
  }

  /** What the task's control should show. */
  said(position) {
    const draft = this.draft(position);
    return draft && !draft.outdated ? draft.said : saidIn(this.answer(position) ?? this.mode(position).blank?.(this.tasks[position]));
  }

  edit(position, said) {
    const base = this.answer(position)?.revision ?? 0;
    this.#drafts.set(position, { ...said, base, revision: Math.max(Date.now(), base + 1) });
    if (!this.draft(position)) this.#drafts.delete(position);
    this.#changed();
  }

  submit(position, effort) {
    const [said, answer, draft] = [this.said(position), this.answer(position), this.#drafts.get(position)];
    const edited = answer || !isUnedited(this.tasks[position], said);
    const revision = edited ? Math.max(draft?.revision ?? Date.now(), (answer?.revision ?? 0) + 1) : 1;
    if (!same(said, answer)) this.outbox.put(pathOf(position), { ...said, ...effort, revision });
    this.#drafts.delete(position);
    this.#efforts.delete(position);
  }

  /** The effort spent on the task so far, over all visits. */
  effort(position) {
    const counts = [this.#efforts.get(position), this.#drafts.get(position), this.answer(position)];
    return Object.fromEntries(EFFORT.map((name) => [name, Math.max(...counts.map((count) => count?.[name] ?? 0))]));
  }

  wasOpened(position) {
    return Boolean(this.#efforts.get(position));
  }

  keepEffort(position, effort) {
    if (!this.answer(position) || this.draft(position)) this.#efforts.set(position, effort);
  }

  /** The survey as it was last submitted. */
  get survey() {
    return this.outbox.waiting.get("survey") ?? this.campaign.survey;
  }

  /** Like `draft`, but for the survey. */
  get surveyDraft() {
    const draft = this.#drafts.get("survey");
    if (!draft || same(draft, this.survey)) return null;
    return { said: saidIn(draft), outdated: "base" in draft && !same(draft.base, this.survey) };
  }

  editSurvey(answers) {
    this.#drafts.set("survey", { ...answers, base: this.survey });
    if (!this.surveyDraft) this.#drafts.delete("survey");
    this.#changed();
  }

  submitSurvey(answers) {
    this.outbox.put("survey", answers);
    this.#drafts.delete("survey");
    this.#changed();
  }

  /** The positions of the tasks that have a draft, wait in the outbox, or wait there and were refused. */
  unstored() {
    const known = (keys) => keys.map(positionIn).filter((position) => this.tasks[position]);
    const waiting = known(this.outbox.waiting.keys());
    return {
      drafts: known(this.#drafts.keys()).filter((position) => this.draft(position)),
      waiting,
      refused: waiting.filter((position) => this.refusal(position)),
    };
  }

  refusal(position) {
    return this.outbox.refusal(pathOf(position));
  }

  /** The position of the first task with no answer, or the number of tasks. */
  firstOpen() {
    const position = this.tasks.findIndex((task, at) => !task.answer && !this.answer(at));
    return position < 0 ? this.tasks.length : position;
  }

  /** Read what the server has now: answers from other devices, new tasks, and whether the campaign is closed. */
  async refresh() {
    const survey = this.campaign.survey;
    const now = await this.#call("GET", "");
    now.tasks.forEach((task, position) => {
      this.tasks[position] ??= task;
      this.tasks[position].answer = newest(task.answer, this.tasks[position].answer);
    });
    // A survey that was stored during this request is newer than the one in the reply.
    if (this.campaign.survey === survey) this.campaign.survey = now.survey;
    this.campaign.closed ||= now.closed;
    this.#changed();
  }

  async #send(path, body) {
    const reply = await this.#call("PUT", `/${path}`, body);
    if (path === "survey" || reply.revision === body.revision) return this.#noteStored(path, body);
    await this.refresh();
    if (!same(body, this.tasks[positionIn(path)].answer)) this.superseded = positionIn(path);
  }

  #noteStored(path, body) {
    const task = this.tasks[positionIn(path)];
    if (path === "survey") this.campaign.survey = body;
    else if (task) task.answer = newest(task.answer, body);
  }

  async #call(method, path, body) {
    try {
      return await call(method, `/v1/annotation${path}`, body, this.#secret);
    } catch (failure) {
      // The usual cause is that the campaign has closed.
      if (failure.status === 409 && method === "PUT") await this.refresh();
      if (failure.status === 401) this.linkRefusal = failure.message;
      this.#changed();
      throw failure;
    }
  }
}
