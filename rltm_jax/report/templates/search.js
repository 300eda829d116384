const fold = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();
const cards = [...document.querySelectorAll("article")].map((card) =>
  fold([...card.querySelectorAll(".searched")].map((part) => part.textContent).join(" ")));

document.getElementById("search").addEventListener("input", (event) => {
  const terms = fold(event.target.value).split(/\s+/).filter(Boolean);
  const matches = cards.map((text) => terms.every((term) => text.includes(term)));
  for (const part of document.querySelectorAll("[data-topic]")) {
    part.classList.toggle("unmatched", !matches[part.dataset.topic]);
  }
  const count = matches.filter(Boolean).length;
  document.getElementById("found").textContent = terms.length ? `${count} of ${cards.length} topics` : "";
});
