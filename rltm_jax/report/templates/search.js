const MOST_HITS = 30;
const LEAD = 40; // characters of a quote before its first match
const fold = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();
const box = document.getElementById("search");
const hits = document.getElementById("hits");

const entries = [];
for (const card of document.querySelectorAll("article")) {
  const [name, ...words] = [...card.querySelectorAll(".searched")].map((part) => part.textContent);
  entries.push({ target: card, title: name, source: "", text: words.join(" ").replace(/\s+/g, " ") });
  card.querySelectorAll("blockquote").forEach((quote, number) => {
    quote.id = `${card.id}-${number}`;
    const source = quote.querySelector("cite span").textContent;
    entries.push({ target: quote, title: `${name} · ${source}`, source, text: quote.firstChild.textContent });
  });
}
for (const entry of entries) entry.folded = fold(`${entry.source || entry.title} ${entry.text}`);

function itemOf(entry, term) {
  const title = document.createElement("b");
  title.textContent = entry.title;
  const start = Math.max(fold(entry.text).indexOf(term) - LEAD, 0);
  const link = document.createElement("a");
  link.href = `#${entry.target.id}`;
  link.append(title, `${start ? "…" : ""}${entry.text.slice(start, start + 4 * LEAD)}${entry.text[start + 4 * LEAD] ? "…" : ""}`);
  link.addEventListener("click", () => entry.target.closest("details")?.setAttribute("open", ""));
  const item = document.createElement("li");
  item.append(link);
  return item;
}

function search() {
  const query = fold(box.value).trim();
  const terms = query.split(/\s+/);
  hits.hidden = !query;
  if (!query) return;
  function rank({ source, folded }) {
    if (!source) return 1; // a topic
    if (` ${fold(source)}`.endsWith(` ${query}`)) return 0; // the text with that very id
    return folded.includes(terms.join(" ")) ? 2 : 3;
  }
  const found = entries.filter(({ folded }) => terms.every((term) => folded.includes(term)));
  found.sort((a, b) => rank(a) - rank(b));
  const nTexts = found.filter(({ source }) => source).length;
  const shown = found.length > MOST_HITS ? `; the first ${MOST_HITS} follow` : "";
  document.getElementById("found").textContent = `Topics: ${found.length - nTexts}. Texts: ${nTexts}${shown}.`;
  hits.querySelector("ul").replaceChildren(...found.slice(0, MOST_HITS).map((entry) => itemOf(entry, terms[0])));
}

box.addEventListener("input", search);
box.addEventListener("focus", search);
document.addEventListener("click", (event) => {
  if (event.target !== box) hits.hidden = true;
});
