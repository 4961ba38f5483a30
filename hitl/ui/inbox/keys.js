// Keys for the Inbox's list. They move the focus, tick a row and open it. None of them decides.
if (!window.hitlInboxKeys) {
  window.hitlInboxKeys = true;
  const ROW = '[class*="st-key-hitl-row-"]';
  const pane = () => document.querySelector(".st-key-hitl-inbox-card");
  const isOpen = (row) => getComputedStyle(row).getPropertyValue("--open") === "1";

  window.addEventListener("keydown", (event) => {
    const { key, target } = event;
    const rows = [...document.querySelectorAll(ROW)];
    const typing = target.closest('input:not([type="checkbox"]), textarea, [role="listbox"], [contenteditable]');
    if (!pane() || event.ctrlKey || event.metaKey || event.altKey) return;
    const own = target.closest(ROW);
    const row = own ?? rows.find(isOpen);
    const arrows = own || target === pane();
    const step = { j: 1, k: -1, ArrowDown: arrows && 1, ArrowUp: arrows && -1 }[key.length > 1 ? key : key.toLowerCase()];
    if (typing) {
      if (key !== "ArrowDown" || !target.closest(".st-key-inbox-search")) return;
      rows[0]?.querySelector("button").focus();
    } else if (step) {
      (row ? (rows[rows.indexOf(row) + step] ?? row) : rows[0])?.querySelector("button").focus();
    } else if (key.toLowerCase() === "x") {
      row?.querySelector("input").click();
    } else if (key === "/") {
      document.querySelector(".st-key-inbox-search input").focus();
    } else {
      return;
    }
    event.preventDefault();
  });

  // The focus goes to the card as a whole, where Tab leads on and a second Enter presses nothing.
  window.addEventListener("click", ({ target }) => {
    if (!target.closest?.(`${ROW} button`)) return;
    pane().tabIndex = -1;
    pane().focus({ preventScroll: true });
    if (pane().getBoundingClientRect().top <= 0) document.querySelector('[data-testid="stMain"]').scrollTo(0, 0);
  });
}
