// Opens the calendar with its button. Streamlit can only show a date box, which then opens it.
if (!window.hitlCalendar) {
  window.hitlCalendar = true;
  window.addEventListener("click", async ({ target }) => {
    if (!target.closest?.('[class*="st-key-hitl-menu-picker-"] button[aria-expanded="false"]')) return;
    for (let tries = 0; tries < 40; tries++) {
      await new Promise((done) => setTimeout(done, 50));
      const part = document.querySelector('[data-testid="stPopoverBody"] [data-testid="stDateInput"] [role="spinbutton"]');
      if (!part) continue;
      part.focus();
      return part.click();
    }
  }, true);
}
