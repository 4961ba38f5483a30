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
