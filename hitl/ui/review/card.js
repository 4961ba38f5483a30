// Protects the review card from double clicks, and scrolls a tall card into view.

// A second click or key press, meant for the review just decided, must not reach the next one,
// whose buttons appear in the same place. card.py gives each new card a short animation, and
// while that runs the card takes no press. Nor does any card take a key that is being held down.
if (!window.hitlClicks) {
  window.hitlClicks = true;
  const ignore = (event) => {
    const card = event.target.closest?.("button")?.closest('[class*="st-key-hitl-review-"]');
    if (!card || (event.key && event.key !== "Enter" && event.key !== " ")) return;
    if (event.repeat || card.getAnimations().length) {
      event.preventDefault();
      event.stopImmediatePropagation();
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
if (!window.hitlScroll) {
  window.hitlScroll = true;
  window.addEventListener("animationend", ({ target }) => {
    const isCard = target.matches?.('[class*="st-key-hitl-review-"]');
    if (isCard && target.getBoundingClientRect().top < 0 && !target.contains(document.activeElement)) {
      target.scrollIntoView({ block: "start" });
    }
  });
}
