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
      row?.querySelector("input")?.click();
    } else if (key === "/") {
      document.querySelector(".st-key-inbox-search input").focus();
    } else {
      return;
    }
    event.preventDefault();
  });

  // A narrow screen hides the list behind a card. When the list is back, it shows the same row.
  let wasHidden = false;
  const listSize = new ResizeObserver(([{ target }]) => {
    const row = [...target.querySelectorAll(ROW)].find(isOpen);
    if (wasHidden && target.offsetHeight) row?.scrollIntoView({ block: "center" });
    wasHidden = !target.offsetHeight;
  });

  window.addEventListener("click", ({ target }) => {
    const list = target.closest?.("button")?.closest(".st-key-hitl-inbox-list");
    if (list && target.closest(".st-key-hitl-paging-inbox")) {
      list.querySelector(".st-key-hitl-inbox-rows").scrollTo(0, 0);
    } else if (list && target.closest(ROW)) {
      // The card takes the focus as a whole, so Tab leads on and a second Enter presses nothing.
      pane().tabIndex = -1;
      pane().focus({ preventScroll: true });
      listSize.observe(list);
    }
  });
}
