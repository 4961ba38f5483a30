// Keeps an unsent message across a reload. The box tells the server nothing until it is sent.
if (!window.hitlComposer) {
  window.hitlComposer = true;
  const box = () => document.querySelector('[data-testid="stChatInputTextArea"]');
  const key = () => `hitlMessage ${location.pathname}${location.search}`;
  window.addEventListener("pagehide", () => {
    if (box()?.value) sessionStorage.setItem(key(), box().value);
  });
  const restore = () => {
    if (!box()) return setTimeout(restore, 100);
    const text = sessionStorage.getItem(key());
    sessionStorage.removeItem(key());
    if (!text || box().value) return;
    // React notices a new value only if the element's own setter is bypassed.
    Reflect.set(HTMLTextAreaElement.prototype, "value", text, box());
    box().dispatchEvent(new Event("input", { bubbles: true }));
  };
  restore();
}
