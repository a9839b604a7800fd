// The Back button can restore a page from memory, even one that the server marked `no-store`. By then the user may
// have signed out, or the page may be outdated.

addEventListener("pagehide", (event) => (document.body.hidden = event.persisted));
addEventListener("pageshow", (event) => event.persisted && location.reload());
