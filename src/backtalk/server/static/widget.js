// <backtalk-feedback translation-id="…">the translation</backtalk-feedback>
// Stars and a box for a better translation, on any page whose origin is in `cors_origins`. It stands alone, since
// a browser would not load its imports from another origin.

(() => {
  const endpoint = new URL("../v1/feedback", document.currentScript.src);
  const WORDS = { ask: "Rate this translation", suggest: "Suggest a better one", send: "Send", thanks: "Thank you!", failed: "Not sent. Please try again." };
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(`
    :host { display: block; }
    [hidden] { display: none !important; }
    .row, form { display: flex; flex-wrap: wrap; gap: .2em .7em; align-items: center; margin-top: .3em; font-size: .875rem; }
    button, textarea { color: inherit; font: inherit; }
    button { padding: .3em 0; border: 0; background: none; cursor: pointer; }
    .stars button { width: 1.35em; padding: 0; font-size: 1.7em; }
    .stars button:is(.lit, :enabled:hover, :has(~ :enabled:hover)) { color: var(--backtalk-star, #d98a00); }
    .link { text-decoration: underline; }
    textarea { flex: 1 1 14em; padding: .5em; border: 1px solid #8888; border-radius: 6px; background: none; }
    form button { padding: .5em 1em; border: 1px solid #8888; border-radius: 6px; }`);

  function make(tag, properties, ...children) {
    const element = Object.assign(document.createElement(tag), properties);
    element.append(...children);
    return element;
  }

  customElements.define("backtalk-feedback", class extends HTMLElement {
    #ids = new Map();

    connectedCallback() {
      if (this.shadowRoot) return;
      const word = (name) => this.getAttribute(`label-${name}`) ?? WORDS[name];
      const status = make("span", { role: "status", textContent: word("ask") });
      const area = make("textarea", { dir: "auto", rows: 2, required: true, ariaLabel: word("suggest") });
      const form = make("form", { hidden: true }, area, make("button", { textContent: word("send") }));
      const suggest = make("button", { className: "link", textContent: word("suggest") });
      const stars = [1, 2, 3, 4, 5].map((count) => make("button", { textContent: "☆", ariaLabel: `${count} / 5` }));

      const send = async (feedback) => {
        const sent = await this.#post(feedback);
        status.textContent = word(sent ? "thanks" : "failed");
        return sent;
      };
      const light = (count) =>
        stars.forEach((star, at) => Object.assign(star, { textContent: at < count ? "★" : "☆", className: at < count ? "lit" : "", disabled: count > 0 }));
      stars.forEach((star, at) =>
        star.addEventListener("click", async () => {
          light(at + 1);
          if (!(await send({ rating: at + 1 }))) light(0);
        }),
      );
      suggest.addEventListener("click", () => {
        area.value ||= this.textContent.trim();
        form.hidden = !form.hidden;
        area.focus();
      });
      form.addEventListener("submit", async (event) => {
        event.preventDefault();
        form.hidden = suggest.hidden = await send({ correction: area.value });
      });

      const root = this.attachShadow({ mode: "open" });
      root.adoptedStyleSheets = [sheet];
      root.append(make("slot"), make("div", { className: "row" }, make("span", { className: "stars" }, ...stars), status, suggest), form);
    }

    async #post(feedback) {
      const what = JSON.stringify({ translation_id: this.getAttribute("translation-id"), ...feedback });
      if (!this.#ids.has(what)) this.#ids.set(what, crypto.getRandomValues(new Uint32Array(4)).join("-"));
      const body = JSON.stringify({ ...JSON.parse(what), id: this.#ids.get(what) });
      const request = fetch(endpoint, { method: "POST", headers: { "Content-Type": "application/json" }, credentials: "omit", body });
      return request.then((response) => response.ok, () => false);
    }
  });
})();
