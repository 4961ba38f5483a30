// Sends what is typed in a review's text areas after a pause, so that a reload cannot lose it.
// Streamlit's `live` does this for one-line fields only. A text area sends on Ctrl+Enter.
if (!window.hitlTyping) {
  window.hitlTyping = true;
  let timer;
  const sendSoon = ({ target, isComposing }) => {
    if (!target.matches?.('[class*="st-key-hitl-review-"] textarea')) return;
    clearTimeout(timer);
    if (isComposing) return;
    const keys = { key: "Enter", code: "Enter", keyCode: 13, ctrlKey: true, bubbles: true };
    timer = setTimeout(() => target.dispatchEvent(new KeyboardEvent("keydown", keys)), 300);
  };
  for (const type of ["input", "compositionend"]) window.addEventListener(type, sendSoon, true);
}

// A page takes a while to notice that its connection is dead, and what is typed until then never
// reaches the draft. So text is remembered until the server answers, and typed again if it did not.
if (!window.hitlUnsent) {
  const unsent = (window.hitlUnsent = new Map());
  const fields = () => document.querySelectorAll('[class*="st-key-hitl-card-"] :is(input, textarea)');
  // A new session makes new elements, so a field is known by its card, its label and its rank.
  const named = () => {
    const counts = {};
    return new Map([...fields()].map((field) => {
      const card = field.closest('[class*="st-key-hitl-card-"]').className.match(/hitl-card-\S+/);
      const name = `${card} ${field.ariaLabel ?? field.labels[0]?.textContent}`;
      return [`${name} ${(counts[name] = (counts[name] ?? 0) + 1)}`, field];
    }));
  };
  window.addEventListener("input", ({ target }) => {
    if (!target.matches('textarea, [type="text"]:not([role="combobox"]), [type="password"]')) return;
    for (const [name, field] of named()) {
      if (field === target) unsent.set(name, { text: field.value, at: Date.now() });
    }
  }, true);

  const typeAgain = (lost) => {
    for (const [name, field] of named()) {
      if (!lost.has(name) || field.value === lost.get(name).text) continue;
      field.focus();
      // React notices a new value only if the element's own setter is bypassed.
      Reflect.set(Object.getPrototypeOf(field), "value", lost.get(name).text, field);
      field.dispatchEvent(new Event("input", { bubbles: true }));
    }
  };
  const app = document.querySelector("[data-test-script-state]");
  let phase = "connected";
  new MutationObserver(() => {
    const { testConnectionState: connection, testScriptState: script } = app.dataset;
    if (connection !== "CONNECTED") {
      phase = "lost";
    } else if (script === "running" && phase === "connected") {
      for (const [name, { at }] of unsent) if (Date.now() - at > 300) unsent.delete(name);
    } else if (script === "running") {
      phase = "redrawing";
    } else if (script === "notRunning" && phase === "redrawing") {
      phase = "connected";
      setTimeout(typeAgain, 100, new Map(unsent));
      unsent.clear();
    }
  }).observe(app, { attributeFilter: ["data-test-connection-state", "data-test-script-state"] });
}
