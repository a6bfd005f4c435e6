// What the theme leaves undone: search hits that open at the match, and verdicts that stay in sight.

// Sphinx remembers the terms only for the first hit that is opened, and never a number. So each link has them.
function passTermsToHits(event) {
  const link = event.target.closest("#search-results a");
  if (!link) return;
  const input = link.closest("dialog")?.querySelector("input");
  const query = input?.value ?? new URLSearchParams(location.search).get("q");
  const terms = query.toLowerCase().split(/\s+/).filter((term) => !stopwords.includes(term));
  const address = new URL(link.href);
  // Sphinx also finds other forms of a word. "Seeds" finds "seed", so that is what to mark.
  address.searchParams.set("highlight", terms.map(sharedWithStem).join(" "));
  link.href = address;
}

function sharedWithStem(word) {
  let stem = new Stemmer().stemWord(word);
  while (!word.startsWith(stem)) stem = stem.slice(0, -1);
  return stem;
}

function showFirstMatch() {
  const article = document.querySelector("article");
  const target = document.querySelector(":target") ?? article;
  const isBefore = (match) => target.compareDocumentPosition(match) & Node.DOCUMENT_POSITION_PRECEDING;
  const matches = [...article.querySelectorAll("span.highlighted")].filter((match) => !isBefore(match));
  const match = matches.find((each) => each.checkVisibility()) ?? matches[0];
  if (!match) return;
  match.closest("details")?.setAttribute("open", "");
  match.scrollIntoView({ behavior: "instant", block: "center", inline: "center" });
}

function markTables() {
  for (const table of document.querySelectorAll("article table")) {
    const box = table.parentElement;
    const sizes = new ResizeObserver(() => box.classList.toggle("scrolls", table.offsetWidth > box.clientWidth + 1));
    sizes.observe(table);
    sizes.observe(box);
    const column = [...table.rows[0].cells].findIndex((cell) => /^verdict$/i.test(cell.textContent.trim()));
    if (column > 0) for (const row of table.rows) row.cells[column]?.classList.add("verdict");
  }
}

for (const type of ["pointerdown", "click"]) document.addEventListener(type, passTermsToHits);
document.addEventListener("DOMContentLoaded", markTables);
window.addEventListener("load", async () => {
  if (!new URLSearchParams(location.search).has("highlight")) return;
  // Sphinx leaves this out wherever its search script is loaded, and the theme loads that on every page.
  localStorage.removeItem("sphinx_highlight_terms");
  SphinxHighlight.highlightSearchWords();
  // Formulas move the text as they are set, and Sphinx marks its matches after 10 ms.
  await window.MathJax?.startup?.promise;
  setTimeout(showFirstMatch, 50);
});
