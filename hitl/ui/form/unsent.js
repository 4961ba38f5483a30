// A page takes a while to notice that its connection is dead, and what is typed or picked until
// then never reaches the draft. So each change is remembered until the server answers, and is
// entered again if it did not. The same goes for what is typed just before a reload.
if (!window.hitlUnsent) {
  const unsent = (window.hitlUnsent = new Map());
  const pause = (milliseconds = 100) => new Promise((done) => setTimeout(done, milliseconds));
  const all = (within, selector) => [...within.querySelectorAll(selector)];

  const fill = (field, text) => {
    field.focus();
    // React notices a new value only if the element's own setter is bypassed.
    Reflect.set(Object.getPrototypeOf(field), "value", text, field);
    field.dispatchEvent(new Event("input", { bubbles: true }));
  };
  const pick = async (menu, text) => {
    let option;
    for (let tries = 0; tries < 20 && !option; tries++) {
      // Typing opens the menu, with the option in view. A page that scrolls closes it again.
      if (menu.ariaExpanded !== "true") for (const each of ["", text]) fill(menu, each);
      await pause();
      option = all(document, '[role="option"]').find((each) => each.textContent === text);
    }
    option?.click();
    await pause();
    menu.blur();
  };
  const tags = (menu) => all(menu.parentElement, "[data-tag]");

  // How each kind of field is read and entered. A field is of the first kind that matches it.
  const kinds = [
    {
      selector: '[data-testid="stMultiSelect"] [role="combobox"]',
      read: (menu) => tags(menu).map((tag) => tag.ariaLabel),
      enter: async (menu, texts) => {
        for (const tag of tags(menu).reverse()) {
          if (!texts.includes(tag.ariaLabel)) tag.querySelector("button").click();
          await pause();
        }
        const there = tags(menu).map((tag) => tag.ariaLabel);
        for (const text of texts) if (!there.includes(text)) await pick(menu, text);
      },
    },
    { selector: '[role="combobox"]', read: (menu) => menu.value, enter: pick },
    {
      selector: '[role="radiogroup"]',
      read: (group) => group.querySelector("[data-selected] input")?.value,
      enter: (group, value) => all(group, "input").find((one) => one.value === value)?.click(),
    },
    {
      selector: '[type="checkbox"]',
      read: (box) => box.closest("label").matches("[data-selected]"),
      enter: (box) => box.click(),
    },
    {
      selector: 'textarea, [type="text"], [type="password"]',
      read: (field) => field.value,
      enter: fill,
    },
  ];
  const anyField = `[class*="st-key-hitl-review-"] :is(${kinds.map((kind) => kind.selector)})`;
  const kindOf = (field) => kinds.find((kind) => field.matches(kind.selector));
  const read = (field) => kindOf(field).read(field);
  const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);

  // A new session makes new elements, so a field is known by its card, its label and its rank.
  const fields = () => {
    const counts = {};
    return new Map(all(document, anyField).map((field) => {
      const card = field.closest('[class*="st-key-hitl-card-"], [class*="st-key-hitl-review-"]');
      const label = field.ariaLabel ?? field.labels?.[0]?.textContent;
      const name = `${card.className.match(/st-key-\S+/)} ${label}`;
      return [`${name} ${(counts[name] = (counts[name] ?? 0) + 1)}`, field];
    }));
  };

  let lastTyped = {};
  // A menu has no event for a pick, so the fields are compared before and after whatever is done.
  const noteChanges = async ({ type, target }) => {
    const before = [...fields()].map(([name, field]) => [name, field, read(field)]);
    const at = Date.now();
    await pause(0);
    for (const [name, field, value] of before) {
      const typed = type === "input" && field === target;
      if (!field.isConnected || (!typed && same(read(field), value))) continue;
      unsent.set(name, { value: read(field), at });
      if (typed) lastTyped = { name, at };
    }
  };
  for (const type of ["input", "click", "pointerdown", "pointerup", "keydown", "focusout"]) {
    window.addEventListener(type, noteChanges, true);
  }

  const enterAgain = async (lost) => {
    for (const [name, { value }] of lost) {
      await pause();
      const field = fields().get(name);
      if (field && !same(read(field), value)) await kindOf(field).enter(field, value);
    }
  };

  window.addEventListener("pagehide", () => {
    // Older typing has been stored, and another tab may have changed it since.
    const typing = Date.now() - lastTyped.at < 5000 && lastTyped.name;
    const kept = [...fields()]
      .filter(([name]) => unsent.has(name) || name === typing)
      .filter(([, field]) => field.type !== "password")
      .map(([name, field]) => [name, { value: read(field) }]);
    if (kept.length) sessionStorage.hitlUnsent = JSON.stringify(kept);
  });
  const enterAfterReload = async (kept) => {
    window.hitlRestoring = true;
    for (let tries = 0; tries < 30 && !kept.every(([name]) => fields().has(name)); tries++) await pause();
    await enterAgain(kept).finally(() => (window.hitlRestoring = false));
  };
  if (sessionStorage.hitlUnsent) enterAfterReload(JSON.parse(sessionStorage.hitlUnsent));
  sessionStorage.removeItem("hitlUnsent");

  // card.js lets no button be pressed while `hitlRestoring` is set, so none acts on old values.
  const app = document.querySelector("[data-test-script-state]");
  let phase = "connected";
  new MutationObserver(() => {
    const { testConnectionState: connection, testScriptState: script } = app.dataset;
    if (connection !== "CONNECTED") {
      phase = "lost";
      window.hitlRestoring = false;
    } else if (script === "running" && phase === "connected") {
      for (const [name, { at }] of unsent) if (Date.now() - at > 300) unsent.delete(name);
    } else if (script === "running") {
      phase = "redrawing";
      window.hitlRestoring = unsent.size > 0;
    } else if (script === "notRunning" && phase === "redrawing") {
      phase = "connected";
      enterAgain(new Map(unsent)).finally(() => (window.hitlRestoring = false));
      unsent.clear();
    }
  }).observe(app, { attributeFilter: ["data-test-connection-state", "data-test-script-state"] });
}
