// Translating an uploaded document on the translate page.

import { call, Failure } from "./api.js";
import { byId, h, withCode } from "./dom.js";

const POLL_MS = 500;
const MAX_LISTED = 500;
const [form, input, columns, bar, outcome] = ["document", "file", "columns", "document-bar", "outcome"].map(byId);
// A reload of the tab goes on following the document.
const REMEMBERED = `backtalk document ${document.body.dataset.project}`;
let following = null;

const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const isTable = (file) => form.dataset.tables.split(" ").some((extension) => file.name.toLowerCase().endsWith(extension));

function remember(id) {
  try {
    if (id === undefined) return sessionStorage.getItem(REMEMBERED);
    id ? sessionStorage.setItem(REMEMBERED, id) : sessionStorage.removeItem(REMEMBERED);
  } catch {
    // Without storage, only a reload loses the document.
  }
}

function show(...content) {
  outcome.replaceChildren(...content.filter(Boolean));
  outcome.hidden = !outcome.children.length;
}

function showFailure({ message, status }) {
  if (message.includes("`encoding`")) byId("encoding").hidden = false;
  show(h("p", { class: "notice bad", role: "alert" }, withCode(status === 401 ? "You are signed out. Reload the page to sign in." : message)));
}

/** `label` is null when nothing is in progress. Without a `share`, the bar shows no value. */
function showProgress(label, share) {
  bar.hidden = !label;
  byId("cancel").hidden = !following;
  input.disabled = columns.disabled = byId("upload").disabled = Boolean(label);
  bar.lastChild.textContent = label;
  share === undefined ? bar.firstChild.removeAttribute("value") : (bar.firstChild.value = share);
}

function listed(tone, heading, lines) {
  const more = lines.length > MAX_LISTED && h("li", {}, `… and ${(lines.length - MAX_LISTED).toLocaleString("en")} more.`);
  return lines.length > 0 && h("div", { class: `notice ${tone}` }, h("strong", {}, heading), h("ul", { tabindex: 0 }, lines.slice(0, MAX_LISTED).map((line) => h("li", {}, line)), more));
}

function showResult({ url, translated, version, warnings, notes }) {
  const name = decodeURIComponent(url.slice(url.indexOf(".") + 1));
  show(
    h("p", {}, translated ? `Version ${version} translated ${count(translated, "text")}.` : "The file has no text that needs translating."),
    h("a", { class: "button primary", href: url, download: true }, `Download ${name}`),
    listed("open", `${count(warnings.length, "warning")}. Check these places:`, warnings),
    listed("", "Notes", notes),
  );
  outcome.scrollIntoView({ block: "nearest" });
}

/** The server may close the connection on a body that is too large, and the browser then hides the reason. */
function withFile() {
  const [file, fields] = [input.files[0], new FormData(form)];
  if (file.size > form.dataset.limit) throw new Failure(`${file.name} is over the limit of ${form.dataset.limit / 1e6} MB. Split it into smaller files.`, 413);
  fields.append("file", file);
  return fields;
}

async function offerColumns() {
  const [file] = input.files;
  show();
  columns.hidden = true;
  columns.lastChild.replaceChildren();
  if (!file || !isTable(file)) return;
  try {
    const fields = withFile();
    showProgress("Reading…");
    const names = await call("POST", "/documents/columns", fields);
    if (!names.length) throw new Failure(`${file.name} is empty.`, 422);
    columns.lastChild.replaceChildren(...names.map((name) => h("label", {}, h("input", { type: "checkbox", name: "column", value: name, checked: names.length === 1 }), name)));
    columns.hidden = false;
  } catch (failure) {
    showFailure(failure);
  }
  showProgress(null);
}

/** Poll until the document is done. `quiet` hides that a remembered document has expired. */
async function follow(id, quiet) {
  remember((following = id));
  while (following === id) {
    const status = await call("GET", `/v1/documents/${id}`).catch((failure) => ({ failure }));
    if (following !== id) return;
    if (status.failure?.passing) showProgress("Waiting for the server…");
    else if (status.state === "running") showProgress(`${Math.floor(100 * status.progress)}%`, status.progress);
    else {
      following = null;
      showProgress(null);
      if (status.state === "done") return showResult(status);
      remember(null);
      return quiet && status.failure ? undefined : showFailure(status.failure ?? { message: status.error });
    }
    await new Promise((resume) => setTimeout(resume, POLL_MS));
  }
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (isTable(input.files[0]) && columns.hidden) return offerColumns();
  try {
    const fields = withFile();
    if (!columns.hidden && !fields.has("column")) throw new Failure("Choose the columns to translate.", 422);
    show();
    showProgress("Uploading…");
    await follow((await call("POST", "/v1/documents", fields)).id);
  } catch (failure) {
    showProgress(null);
    showFailure(failure);
  }
});

byId("cancel").addEventListener("click", () => {
  call("DELETE", `/v1/documents/${following}`).catch(() => {});
  remember((following = null));
  showProgress(null);
  show(h("p", { class: "soft" }, "Cancelled."));
});

input.addEventListener("change", offerColumns);
if (remember()) follow(remember(), true);
