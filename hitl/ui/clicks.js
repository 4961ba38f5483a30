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
