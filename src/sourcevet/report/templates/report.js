"use strict";

const ON_SCREEN = 25;
const ON_PAPER = 500;
const byId = (id) => document.getElementById(id);
const fold = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

// The page arrives with every row in its table. From here on, only the rows in view are.
function startTable(table) {
  const collator = new Intl.Collator(undefined, { numeric: true });
  const sources = Array.from(table.tBodies[0].rows, (row, rank) => ({
    row,
    rank,
    name: row.firstChild.textContent,
    verdict: row.firstChild.nextSibling.textContent,
    rows: Number(row.dataset.rows),
    quality: Number(row.dataset.quality) || 0,
  }));
  let matches = sources;
  let wanted = ON_SCREEN;

  function draw(most = wanted) {
    const shown = matches.slice(0, most);
    table.tBodies[0].replaceChildren(...shown.map((source) => source.row));
    byId("more").hidden = shown.length === matches.length;
    const [some, all] = [shown.length, matches.length].map((n) => n.toLocaleString("en"));
    const which = matches.length < sources.length ? " that match" : "";
    byId("status").textContent = matches.length
      ? `Showing ${some} of ${all}${which}.`
      : "No source matches.";
  }

  function filter() {
    const query = fold(byId("search").value.trim());
    const verdict = byId("verdict").value;
    const closeness = (source) => {
      if (verdict && source.verdict !== verdict) return 0;
      if (!query) return 1;
      source.key ??= fold(source.name);
      source.text ??= fold(`${source.verdict} ${source.row.lastChild.textContent}`);
      if (source.key.includes(query)) return source.key === query ? 3 : 2;
      return source.text.includes(query) ? 1 : 0;
    };
    // A source called "7" must not drown among the sentences that hold a 7.
    matches = [3, 2, 1].flatMap((level) => sources.filter((each) => closeness(each) === level));
    wanted = ON_SCREEN;
    draw();
  }

  function sortBy(heading) {
    const key = heading.dataset.sort;
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    table.querySelector("[aria-sort]").removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const compare = key === "name" ? collator.compare : (a, b) => a - b;
    const order = (a, b) => sign * compare(a[key], b[key]) || a.rank - b.rank;
    sources.sort(order);
    matches.sort(order);
    draw();
  }

  for (const heading of table.querySelectorAll("[data-sort]")) {
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    button.addEventListener("click", () => sortBy(heading));
    heading.append(button);
  }
  byId("search").addEventListener("input", filter);
  byId("verdict").addEventListener("change", filter);
  byId("more").addEventListener("click", () => {
    const next = matches[wanted].row;
    wanted += 4 * ON_SCREEN;
    draw();
    next.tabIndex = -1;
    next.focus({ preventScroll: true });
  });
  addEventListener("beforeprint", () => draw(Math.max(wanted, ON_PAPER)));
  addEventListener("afterprint", () => draw());
  filter();
  table.classList.add("paged");
}

// The page is built up from parts that name no other source, never cut down from this one.
function savePage(card) {
  const name = card.querySelector("h3 bdi").textContent;
  const page = document.implementation.createHTMLDocument(`Data audit: ${name}`);
  const copy = (node) => page.importNode(node, true);
  page.documentElement.lang = "en";
  page.head.prepend(...Array.from(document.head.querySelectorAll("meta, link, style"), copy));
  page.body.append(copy(byId("own-page").content));
  page.getElementById("finding").append(copy(card));

  const link = document.createElement("a");
  const html = `<!doctype html>\n${page.documentElement.outerHTML}`;
  link.href = URL.createObjectURL(new Blob([html], { type: "text/html" }));
  link.download = `audit-${name.replace(/[^\p{L}\p{M}\p{N}]+/gu, "-").slice(0, 50)}.html`;
  link.click();
}

startTable(byId("table"));
byId("findings")?.addEventListener("click", ({ target }) => {
  if (target.matches(".save")) savePage(target.closest(".finding").querySelector(".case"));
});
