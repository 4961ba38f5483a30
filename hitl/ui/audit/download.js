// A download takes the search as it stands in the field, even if the page has not caught up yet.
if (!window.hitlDownloads) {
  window.hitlDownloads = true;
  document.addEventListener("click", (event) => {
    const link = event.target.closest('a[href*="export/audit."]');
    const search = document.querySelector(".st-key-audit-search input")?.value.trim();
    if (!link || search === undefined) return;
    const address = new URL(link.href);
    if (search) address.searchParams.set("search", search);
    else address.searchParams.delete("search");
    link.href = address;
  }, true);
}
