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

// The chat keeps to its end, where a tall card would show its buttons and hide what they are for.
// Streamlit scrolls back down while the page still grows, so the top is held until it stays, or
// until the person does something.
if (!window.hitlScroll) {
  window.hitlScroll = true;
  let frame;
  for (const type of ["wheel", "pointerdown", "keydown"]) {
    window.addEventListener(type, (event) => event.isTrusted && cancelAnimationFrame(frame), true);
  }
  window.addEventListener("animationstart", ({ target: card }) => {
    if (!card.matches?.('[class*="st-key-hitl-review-"]')) return;
    const headerHeight = parseFloat(getComputedStyle(card).scrollMarginTop) - 4;
    let still = 0;
    let frames = 0;
    const hold = () => {
      if (!card.isConnected || card.contains(document.activeElement)) return;
      if (card.getBoundingClientRect().top < headerHeight) {
        // A wheel event ends Streamlit's scrolling, and a focus event makes it note the new height.
        for (const type of ["wheel", "focus"]) card.dispatchEvent(new Event(type, { bubbles: true }));
        card.scrollIntoView({ block: "start" });
        still = 0;
      } else if (document.querySelector('[data-test-script-state="notRunning"]')) {
        still += 1;
      }
      if (still < 30 && ++frames < 600) frame = requestAnimationFrame(hold);
    };
    cancelAnimationFrame(frame);
    hold();
  });
}
