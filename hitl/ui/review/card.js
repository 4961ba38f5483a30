// Protects the review card from double clicks, and scrolls a tall card into view.

// A second click or key press, meant for the review just decided, must not reach the next one,
// whose buttons appear in the same place. card.py gives each new card a short animation, and
// while that runs the card takes no press. Nor does any card take a key that is being held down.
if (!window.hitlClicks) {
  window.hitlClicks = true;
  const ignore = (event) => {
    const card = event.target.closest?.("button")?.closest('[class*="st-key-hitl-review-"]');
    if (!card || (event.key && event.key !== "Enter" && event.key !== " ")) return;
    // unsent.js is entering lost changes again, for which it presses a tag's button itself.
    const restoring = window.hitlRestoring && !event.target.closest("[data-tag]");
    if (event.repeat || restoring || card.getAnimations().length) {
      event.preventDefault();
      event.stopImmediatePropagation();
    } else if (event.type === "click" && document.activeElement.matches("input, textarea")) {
      // A tap or a screen reader may leave the focus in a field, whose text must go with the press.
      document.activeElement.blur();
    }
  };
  for (const type of ["click", "keydown", "keyup"]) window.addEventListener(type, ignore, true);
}

// A field sends its text when a button is pressed, and its new explanation may move that button
// before it is released. The press stays with the button, unless the pointer is dragged away.
if (!window.hitlPresses) {
  window.hitlPresses = true;
  window.addEventListener("pointerdown", (down) => {
    const button = down.target.closest?.("button");
    if (!button?.closest('[class*="st-key-hitl-review-"]') || down.pointerType !== "mouse") return;
    button.setPointerCapture(down.pointerId);
    button.onpointermove = ({ clientX, clientY, pointerId }) => {
      const distance = Math.hypot(clientX - down.clientX, clientY - down.clientY);
      if (distance > 12 && button.hasPointerCapture(pointerId)) button.releasePointerCapture(pointerId);
    };
  }, true);
}

// A new card comes into view: all of it if it fits, and else its top, since its buttons alone would
// hide what they are for. What was asked stands above it, and gets the room that is left. The Submit
// that a press brings up comes into view too. Streamlit scrolls while the page still grows, so the
// place is held until it stays, or until the person does something.
if (!window.hitlScroll) {
  window.hitlScroll = true;
  let frame;
  let timer;
  const release = () => (cancelAnimationFrame(frame), clearTimeout(timer));
  for (const type of ["wheel", "pointerdown", "keydown"]) {
    window.addEventListener(type, (event) => event.isTrusted && release(), true);
  }
  const hold = (find, above) => {
    let still = 0;
    let frames = 0;
    let place;
    const step = () => {
      const element = find();
      const { top } = element?.getBoundingClientRect() ?? {};
      const parts = above && element?.querySelectorAll('[class*="st-key-hitl-card-"], [class*="st-key-submit-"]');
      const { bottom } = ([...(parts || [])].at(-1) ?? element)?.getBoundingClientRect() ?? {};
      const highest = parseFloat(element && getComputedStyle(element).scrollMarginTop) || 0;
      const box = document.querySelector('[data-testid="stBottom"]');
      const lowest = Math.min(box?.getBoundingClientRect().top ?? Infinity, innerHeight - 8);
      const first = above?.getBoundingClientRect().top ?? top;
      const down = Math.min(top - highest, Math.max(bottom - lowest, Math.min(first - highest, 0)));
      if (element && Math.abs(down) > 4) {
        // A wheel event ends Streamlit's scrolling, and a focus event makes it note the new height.
        for (const type of ["wheel", "focus"]) element.dispatchEvent(new Event(type, { bubbles: true }));
        element.style.scrollMarginTop = `${top - down}px`;
        element.scrollIntoView();
        element.style.scrollMarginTop = "";
      }
      const moved = place !== `${top} ${bottom}`;
      place = `${top} ${bottom}`;
      if (moved || document.querySelector('[data-testid="stSkeleton"]')) still = 0;
      else if (document.querySelector('[data-test-script-state="notRunning"]')) still += 1;
      if (still < 30 && ++frames < 600) frame = requestAnimationFrame(step);
    };
    release();
    step();
  };
  const REVIEW = '[class*="st-key-hitl-review-"]';
  const show = (card) => {
    if (!card?.matches?.(REVIEW)) return;
    // Someone who is typing, in the card or in the Inbox's search, keeps their place.
    const isBusy = () => card.contains(document.activeElement) || document.activeElement.matches('[type="search"]');
    const request = card.closest(".st-key-hitl-inbox-card")?.firstElementChild;
    hold(() => (card.isConnected && !isBusy() ? card : null), request);
  };
  window.addEventListener("animationstart", ({ target }) => show(target));
  show(document.querySelector(REVIEW)); // on a slow page, the first card comes before this script
  window.addEventListener("click", ({ target }) => {
    const choices = '[class*="st-key-hitl-buttons-"], [class*="st-key-show-"]';
    const card = target.closest?.("button")?.closest(choices)?.closest('[class*="st-key-hitl-card-"]');
    // The wait keeps Submit from moving under the second click of a double click.
    if (card) timer = setTimeout(hold, 600, () => card.querySelector('[class*="st-key-submit-"]'));
  });
}
