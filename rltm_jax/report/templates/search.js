const fold = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();
const searched = (parts) => fold([...parts].map((part) => part.textContent).join(" "));
const cards = [...document.querySelectorAll("article")].map((card) => ({
  heading: searched(card.querySelectorAll(".searched:not(blockquote *)")),
  quotes: [...card.querySelectorAll("blockquote")].map((quote) =>
    ({ quote, text: searched(quote.querySelectorAll(".searched")) })),
  more: card.querySelector(".more"),
}));

document.getElementById("search").addEventListener("input", (event) => {
  const terms = fold(event.target.value).split(/\s+/).filter(Boolean);
  const hasAll = (text) => terms.every((term) => text.includes(term));
  const matches = cards.map(({ heading, quotes, more }) => {
    const found = quotes.filter(({ text }) => hasAll(text));
    for (const entry of quotes) {
      entry.quote.classList.toggle("unmatched", found.length > 0 && !found.includes(entry));
    }
    if (more) more.open = terms.length > 0 && found.some(({ quote }) => more.contains(quote));
    return hasAll(heading) || quotes.some(({ text }) => hasAll(`${heading} ${text}`));
  });
  for (const part of document.querySelectorAll("[data-topic]")) {
    part.classList.toggle("unmatched", !matches[part.dataset.topic]);
  }
  const count = matches.filter(Boolean).length;
  document.getElementById("found").textContent = terms.length ? `${count} of ${cards.length} topics` : "";
});
