// The language menu closes on Escape, and on a click elsewhere.

const menu = document.getElementById("languages");

addEventListener("click", (event) => menu?.open && !menu.contains(event.target) && (menu.open = false));
menu?.addEventListener("keydown", (event) => {
  // The page's own shortcuts must not act while the menu has the focus.
  event.stopPropagation();
  if (event.key !== "Escape") return;
  menu.open = false;
  menu.querySelector("summary").focus();
});
