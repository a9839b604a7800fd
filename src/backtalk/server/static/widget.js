// <backtalk-feedback translation-id="…">the translation</backtalk-feedback>
// Stars or thumbs, and a box for a better translation, on any page whose origin is in `cors_origins`. It has no imports,
// since a browser would not load its imports from another origin.

(() => {
  const api = new URL("../v1/", document.currentScript.src);
  const TIMEOUT_MS = 20_000;
  const LABELS = {
    ask: "Rate this translation",
    suggest: "Suggest a better one",
    send: "Send",
    thanks: "Thank you!",
    failed: "Not sent. Please try again.",
    refused: "Sorry, this feedback cannot be stored.",
    unchanged: "Change the text first.",
    another: "Try another",
    none: "There is no other translation to try.",
    up: "Good translation",
    down: "Bad translation",
  };
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(`
    :host { display: block; }
    [hidden] { display: none !important; }
    .row, form { display: flex; flex-wrap: wrap; gap: .2em .7em; align-items: center; margin-top: .3em; font-size: .875rem; }
    button, textarea { color: inherit; font: inherit; }
    button { padding: .3em 0; border: 0; background: none; cursor: pointer; }
    .stars button { width: 1.35em; padding: 0; font-size: 1.7em; }
    .stars button:is(.lit, :hover, :has(~ :hover)) { color: var(--backtalk-star, #d98a00); }
    .thumbs button { padding: 6px; opacity: .55; }
    .thumbs button::before { content: ""; display: block; width: 24px; height: 24px; background: currentColor; clip-path: path("M2 11h4v10H2zM8 21V11l4-8c2 0 3 1 3 3l-1 4h6c1 0 2 1 2 2l-2 8c0 1-1 1-2 1z"); }
    .thumbs button:last-child { rotate: 180deg; }
    .thumbs button:is(.lit, :hover) { opacity: 1; color: var(--backtalk-star, #d98a00); }
    .link { text-decoration: underline; }
    textarea { flex: 1 1 14em; padding: .5em; border: 1px solid #8888; border-radius: 6px; background: none; }
    form button { padding: .5em 1em; border: 1px solid #8888; border-radius: 6px; }`);

  function make(tag, properties, ...children) {
    const element = Object.assign(document.createElement(tag), properties);
    element.append(...children);
    return element;
  }

  // A correction of HTML is learned from only if it has the translation's tags. The visitor edits plain text, and
  // each tag is then put back beside the words that it stood beside.

  const TOKEN = /(?:(?![\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}])[\p{L}\p{M}\p{N}])+|\n|\S/gu;
  const MAX_ALIGNMENT_CELLS = 4_000_000;
  const tokenise = (text) => [...text.matchAll(TOKEN)].map(({ 0: word, index }) => ({ word, start: index, end: index + word.length }));
  const escape = (text) => make("span", {}, text).innerHTML;

  /**
   * Return the element's visible text, and its tags with their offsets in that text. A tag is attached to the
   * `next` word or to the previous one. Line breaks in the text stand for `<br>` and for the ends of blocks.
   */
  function readContent(host) {
    if (!host.children.length) return { text: host.textContent.trim(), tags: [] };
    const tags = [];
    let text = "";
    const breakLine = () => (text += /(^|\n) ?$/.test(text) ? "" : "\n");

    function read(node) {
      if (node instanceof Text) text += node.data.replace(/[ \t\r\n]+/g, " ").replace(/(^|[ \n])$/.test(text) ? /^ / : /^/, "");
      else if (node instanceof Comment) tags.push({ html: `<!--${node.data}-->`, offset: text.length, next: true });
      else if (!node.hasChildNodes() || node.matches("script, style, pre, textarea, svg")) {
        tags.push({ html: node.outerHTML, offset: text.length, next: true });
        if (node.matches("br, hr, pre")) text += "\n";
      } else {
        const block = !/^(inline|contents|none|$)/.test(getComputedStyle(node).display);
        const closing = node.outerHTML.slice(node.outerHTML.lastIndexOf("<"));
        if (block) breakLine();
        tags.push({ html: node.outerHTML.slice(0, -(node.innerHTML + closing).length), offset: text.length, next: !block, depth: block ? 0 : 1 });
        node.childNodes.forEach(read);
        tags.push({ html: closing, offset: text.length, next: block, depth: block ? 0 : -1 });
        if (block) breakLine();
      }
    }

    host.childNodes.forEach(read);
    return { text: text.trimEnd(), tags };
  }

  /** Return the index pairs of the common subsequence with the highest total weight. */
  function align(before, after, weights) {
    if (before.length * after.length > MAX_ALIGNMENT_CELLS) {
      // Too long for the table: match the common start and the common end only.
      const limit = Math.min(before.length, after.length);
      const pairs = [];
      for (let at = 0; at < limit && before[at].word === after[at].word; at++) pairs.push([at, at]);
      for (let at = 1; pairs.length < limit && before.at(-at).word === after.at(-at).word; at++) pairs.push([before.length - at, after.length - at]);
      return pairs.sort(([first], [second]) => first - second);
    }
    const best = Array.from({ length: before.length + 1 }, () => new Uint32Array(after.length + 1));
    const matched = (i, j) => (before[i].word === after[j].word ? best[i + 1][j + 1] + weights[i] : -1);
    for (let i = before.length - 1; i >= 0; i--) {
      for (let j = after.length - 1; j >= 0; j--) best[i][j] = Math.max(matched(i, j), best[i + 1][j], best[i][j + 1]);
    }
    const pairs = [];
    for (let i = 0, j = 0; i < before.length && j < after.length; ) {
      if (best[i][j] === matched(i, j)) pairs.push([i++, j++]);
      else if (best[i][j] === best[i + 1][j]) i++;
      else j++;
    }
    return pairs;
  }

  /** Return the edited text as HTML: escaped, and with every tag of the content, in the same order. */
  function restoreTags({ text, tags }, edited) {
    if (!tags.length) return edited;
    const [before, after] = [tokenise(text), tokenise(edited)];
    // Words inside a link or an emphasis weigh more, so that the element follows them when they move.
    const depthAt = (offset) => tags.reduce((depth, tag) => depth + (tag.offset <= offset ? (tag.depth ?? 0) : 0), 0);
    const pairs = align(before, after, before.map(({ word, start }) => (word === "\n" ? 100 : 1 + 10 * depthAt(start))));
    const anchors = [[-1, -1], ...pairs, [before.length, after.length]];

    function place({ offset, next }) {
      const index = next ? before.findIndex(({ end }) => end > offset) : before.findLastIndex(({ start }) => start < offset);
      if (index < 0) return next ? edited.length : 0;
      const following = anchors.findIndex(([i]) => i >= index);
      const [[i0, j0], [i1, j1]] = [anchors[following - 1], anchors[following]];
      if (i1 === index) return Math.min(after[j1].start + Math.max(0, offset - before[index].start), after[j1].end);
      // The word was replaced: take the word that is as far into the replacement.
      const share = ((index - i0 - (next ? 1 : 0)) * (j1 - j0 - 1)) / (i1 - i0 - 1);
      return next ? (after[j0 + 1 + Math.floor(share)]?.start ?? edited.length) : (after[j0 + Math.ceil(share)]?.end ?? 0);
    }

    const breaks = new Set(pairs.filter(([i]) => before[i].word === "\n").map(([, j]) => after[j].start));
    const between = (start, end) => escape(edited.slice(start, end).replace(/\n/g, (mark, at) => (breaks.has(start + at) ? "" : mark)));
    let [html, done] = ["", 0];
    for (const tag of tags) {
      const offset = Math.max(done, place(tag));
      html += between(done, offset) + tag.html;
      done = offset;
    }
    return html + between(done);
  }

  const newId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
  const words = (text) => text.normalize().trim().replace(/\s+/g, " ");

  /** Return the reply's status, which is 0 if none came, and its body as `receipt` if the request succeeded. */
  async function post(route, record) {
    try {
      const body = JSON.stringify(record, (_, value) => value?.toWellFormed?.() ?? value);
      const response = await fetch(new URL(route, api), { method: "POST", headers: { "Content-Type": "application/json" }, credentials: "omit", body, signal: AbortSignal.timeout(TIMEOUT_MS) });
      return { status: response.status, receipt: response.ok && (await response.json()) };
    } catch {
      return { status: 0 };
    }
  }

  /** Build the controls for one translation. A late reply changes only the controls that sent the request. */
  function controls(host) {
    const about = { translation_id: host.getAttribute("translation-id") };
    const label = (name, fallback = LABELS[name]) => host.getAttribute(`label-${name}`) ?? fallback;
    const status = make("span", { role: "status", textContent: label("ask") });
    const area = make("textarea", { dir: "auto", rows: 2, required: true, ariaLabel: label("suggest") });
    const submit = make("button", { textContent: label("send") });
    const form = make("form", { hidden: true }, area, submit);
    const suggest = make("button", { className: "link", textContent: label("suggest") });
    const another = make("button", { className: "link", hidden: true, textContent: label("another"), onclick: tryAnother });
    const thumbs = host.hasAttribute("thumbs");
    const ratings = thumbs ? ["up", "down"] : [1, 2, 3, 4, 5];
    const answers = ratings.map((rating) => make("button", { ariaLabel: thumbs ? label(rating) : `${rating} / 5`, onclick: () => rate(rating) }));
    const correctionIds = new Map();
    let [content, wanted, stored, unconfirmed, sending] = [null, null, null, null, false];

    async function send(record) {
      status.textContent = "…";
      const reply = await post("feedback", { ...about, ...record });
      if (reply.receipt) status.textContent = label("thanks", reply.receipt.awaits_approval ? "Thank you. A reviewer will check your suggestion." : undefined);
      else status.textContent = [404, 413, 422].includes(reply.status) ? label("refused", host.getAttribute("label-failed") ?? undefined) : label("failed");
      return reply;
    }

    function light(rating) {
      answers.forEach((button, at) => {
        const lit = thumbs ? ratings[at] === rating : ratings[at] <= rating;
        Object.assign(button, { className: lit ? "lit" : "", ariaPressed: ratings[at] === rating, textContent: thumbs ? "" : lit ? "★" : "☆" });
      });
    }

    /** Send one rating at a time, each in place of the last. A rating that got no reply may be stored, so it is sent again first. */
    async function rate(rating) {
      light((wanted = rating));
      if (sending) return;
      sending = true;
      while (unconfirmed || stored?.rating !== wanted) {
        unconfirmed ??= { id: newId(), rating: wanted, replaces: stored?.id };
        const reply = await send(unconfirmed);
        if (reply.receipt) [stored, another.hidden] = [unconfirmed, !reply.receipt.can_retry];
        if (reply.receipt || (reply.status >= 400 && reply.status < 500)) unconfirmed = null;
        if (!reply.receipt) break;
      }
      sending = false;
      light(stored?.rating);
    }

    /** Put another translation in place of the element's content, unless the page cancels the event and does so itself. */
    async function tryAnother() {
      another.disabled = true;
      const { status: code, receipt: next } = await post("retry", about);
      another.disabled = false;
      if (!another.isConnected) return;
      if (!next) {
        another.hidden = code === 404 || code === 409;
        return (status.textContent = label(another.hidden ? "none" : "failed"));
      }
      if (!host.dispatchEvent(new CustomEvent("backtalk-retry", { detail: next, bubbles: true, cancelable: true }))) return;
      host[next.format === "html" ? "innerHTML" : "textContent"] = next.translation;
      host.setAttribute("translation-id", next.id);
    }

    light();
    suggest.addEventListener("click", (event) => {
      if (event.detail > 1) return;
      if (!content || !area.value || words(area.value) === words(content.text)) area.value = (content = readContent(host)).text;
      form.hidden = !form.hidden;
      area.focus();
    });
    form.addEventListener("submit", async (event) => {
      event.preventDefault();
      if (!/[^\s\p{C}]/u.test(area.value)) {
        // The browser says, in the visitor's language, that the field is required.
        area.value = "";
        return area.reportValidity();
      }
      // The unchanged text would be stored as a correct translation.
      if (words(area.value) === words(content.text)) return (status.textContent = label("unchanged"));
      const correction = restoreTags(content, area.value);
      if (!correctionIds.has(correction)) correctionIds.set(correction, newId());
      area.readOnly = submit.disabled = true;
      const { receipt } = await send({ id: correctionIds.get(correction), correction, from_html: true });
      area.readOnly = submit.disabled = false;
      if (receipt) form.hidden = suggest.hidden = another.hidden = true;
    });
    return [make("div", { className: "row" }, make("span", { className: thumbs ? "thumbs" : "stars" }, ...answers), status, another, suggest), form];
  }

  customElements.define("backtalk-feedback", class extends HTMLElement {
    static observedAttributes = ["translation-id"];

    connectedCallback() {
      if (this.shadowRoot) return;
      this.attachShadow({ mode: "open" }).adoptedStyleSheets = [sheet];
      this.#startAfresh();
    }

    attributeChangedCallback(name, oldValue, newValue) {
      if (this.shadowRoot && oldValue !== newValue) this.#startAfresh();
    }

    #startAfresh() {
      this.shadowRoot.replaceChildren(make("slot"), ...controls(this));
    }
  });
})();
