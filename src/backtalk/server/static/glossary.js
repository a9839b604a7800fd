// The glossary's page: listing, searching, adding, removing and importing terms.

import { call, Failure } from "./api.js";
import { byId, h, language, tell } from "./dom.js";

const ROUTE = "/v1/glossary";
const MAX_SHOWN = 200;
let terms = [];
const latestRequest = {};

const fold = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
const phrase = (side, text) => h("bdi", language(side), text);
const notice = (message) => h("li", { class: "soft" }, message);

function row(term, detail, label, change) {
  const target = term.keep ? [" ", h("span", { class: "badge" }, "kept as it is")] : [" → ", phrase("target", term.target)];
  // The second click of a double click could hit the row that has moved up.
  const onclick = (event) => event.detail > 1 || run(event.currentTarget, change);
  return h(
    "li",
    {},
    h("div", {}, h("strong", {}, phrase("source", term.source)), target, detail && h("p", { class: "soft" }, detail)),
    h("button", { type: "button", "aria-label": `${label} ${term.source}`, onclick }, label),
  );
}

function showTerms() {
  const query = fold(byId("search").value.trim());
  const found = terms.filter((term) => term.searched.includes(query));
  const rows = found.slice(0, MAX_SHOWN).map((term) => row(term, null, "Remove", () => remove(term)));
  if (found.length > MAX_SHOWN) rows.push(notice(`These are the first ${MAX_SHOWN}. Search to find the others.`));
  if (!found.length) rows.push(notice(terms.length ? "No term matches." : "The glossary is empty."));
  byId("terms").replaceChildren(...rows);
  byId("count").textContent = (query ? `${found.length.toLocaleString("en")} of ` : "") + terms.length.toLocaleString("en");
}

function showSuggestions(suggestions) {
  const rows = suggestions.map((each) => {
    const replaced = each.model_wrote && [" The model wrote “", phrase("target", each.model_wrote), "”."];
    return row(each, [`Corrected ${each.count} times.`, replaced], "Accept", () => add(each));
  });
  byId("suggestions").replaceChildren(...(rows.length ? rows : [notice("There is nothing to suggest yet.")]));
}

/** Fill a list from a route. The answer to an older request is dropped, since it may arrive last. */
async function load(id, path, show) {
  const request = (latestRequest[id] = call("GET", path));
  try {
    const result = await request;
    if (request === latestRequest[id]) show(result);
  } catch (failure) {
    if (request === latestRequest[id]) byId(id).replaceChildren(h("li", { class: "notice bad" }, failure.message));
  }
}

function refresh() {
  load("suggestions", `${ROUTE}/suggestions`, showSuggestions);
  return load("terms", ROUTE, (found) => {
    terms = found.map((term) => ({ ...term, searched: fold(`${term.source}\n${term.target}`) }));
    showTerms();
  });
}

/** Make a change, and show the message that it returns or the reason why it failed. */
async function run(button, change) {
  const card = button.closest(".card");
  tell(null);
  if (card.matches("form")) card.append(byId("message"));
  else card.querySelector("h2").after(byId("message"));
  button.disabled = true;
  try {
    const message = await change();
    await refresh();
    tell(message, "good");
  } catch (failure) {
    tell(failure.status ? failure.message : "The server did not answer. Reload the page to see whether this took effect.");
    byId("message").scrollIntoView({ block: "nearest" });
  }
  button.disabled = false;
}

async function add({ source, target, keep }) {
  const term = await call("POST", ROUTE, { source, target, keep });
  return term.keep ? `“${term.source}” is kept as it is.` : `“${term.source}” is translated as “${term.target}”.`;
}

async function remove({ source }) {
  const term = await call("DELETE", `${ROUTE}/${encodeURIComponent(source)}`);
  return `Removed “${term.source}”${term.keep ? "" : `, which was translated as “${term.target}”`}.`;
}

function onSubmit(id, change) {
  byId(id).addEventListener("submit", (event) => {
    event.preventDefault();
    run(byId(id).querySelector("button"), change);
  });
}

onSubmit("add", async () => {
  const keep = byId("keep").checked;
  const message = await add({ source: byId("source").value, target: keep ? null : byId("target").value, keep });
  byId("add").reset();
  byId("target").disabled = false;
  byId("source").focus();
  return message;
});

onSubmit("upload", async () => {
  const [file] = byId("file").files;
  const limit = Number(byId("upload").dataset.limit);
  // The server may close the connection on a body that is too large, and the browser then hides the reason.
  if (file.size > limit) {
    throw new Failure(`The file is over the limit of ${limit.toLocaleString("en")} bytes. Use \`backtalk glossary import\`.`, 413);
  }
  const result = await call("POST", `${ROUTE}/import?name=${encodeURIComponent(file.name)}`, file);
  byId("upload").reset();
  return [`Terms: ${result.added} added, ${result.replaced} replaced, ${result.unchanged} unchanged.`, ...result.notes].join("\n");
});

byId("keep").addEventListener("change", () => (byId("target").disabled = byId("keep").checked));
byId("search").addEventListener("input", showTerms);
refresh();
