// Mends three things that Streamlit offers no setting for. `words` is set by assets.py.
window.hitlWords = words;

// On a phone the sidebar covers the page, so it closes once a conversation has been picked.
if (!window.hitlSidebar) {
  window.hitlSidebar = true;
  const picks = '.st-key-hitl-new button, [class*="st-key-thread-"] button';
  window.addEventListener("click", ({ target }) => {
    const picksAgent =
      target.closest?.('[role="option"]') &&
      document.querySelector('[class*="st-key-agent-"] [aria-expanded="true"]');
    if ((picksAgent || target.closest?.(picks)) && matchMedia("(max-width: 768px)").matches) {
      setTimeout(() => document.querySelector('[data-testid="stSidebarCollapseButton"] button')?.click());
    }
  }, true);
}

// Another page of a list is read from its top.
if (!window.hitlPaging) {
  window.hitlPaging = true;
  window.addEventListener("click", ({ target }) => {
    if (target.closest?.('[class*="st-key-hitl-paging-"] button')) {
      document.querySelector('[data-testid="stMain"]').scrollTo(0, 0);
    }
  });
}

// Streamlit's own notice of a lost connection is written for programmers, and only in English.
if (!window.hitlConnection) {
  window.hitlConnection = true;
  new MutationObserver(() => {
    const dialog = document.querySelector('[data-testid="stDialog"]');
    if (!dialog) return;
    if (dialog.textContent.includes("Connection error")) dialog.dataset.hitlOffline = "";
    if (!("hitlOffline" in dialog.dataset)) return;
    const texts = document.createTreeWalker(dialog, NodeFilter.SHOW_TEXT);
    const sentences = [...window.hitlWords];
    while (texts.nextNode()) {
      const node = texts.currentNode;
      if (node.parentElement.closest("button")) continue;
      const sentence = sentences.shift() ?? "";
      if (node.data !== sentence) node.data = sentence;
    }
  }).observe(document.body, { childList: true, characterData: true, subtree: true });
}
