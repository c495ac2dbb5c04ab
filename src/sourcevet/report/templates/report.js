"use strict";

const ON_SCREEN = 25;
const ON_PAPER = 500;
const byId = (id) => document.getElementById(id);
const fold = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

// The page arrives with every row in its table. From here on, only the rows in view are.
// One value, `view`, decides the controls and the rows, and each entry of the history keeps its own.
function startTable(table) {
  const collator = new Intl.Collator(undefined, { numeric: true });
  const headings = Array.from(table.tHead.rows[0].cells).slice(0, -1);
  const sources = Array.from(table.tBodies[0].rows, (row, rank) => ({ row, rank }));
  const cell = (source, column) => source.row.cells[column].textContent;
  const amount = (source, column) => parseFloat(cell(source, column).replaceAll(",", "")) || 0;
  const fresh = { search: "", verdict: "", column: 1, sign: 1, wanted: ON_SCREEN };
  let view = fresh;

  function matches() {
    const query = fold(view.search.trim());
    // A source called "7" must not drown among the sentences that hold a 7.
    const closeness = (source) => {
      if (view.verdict && cell(source, 1).toLowerCase() !== view.verdict) return 0;
      if (!query) return 1;
      source.name ??= fold(cell(source, 0));
      source.text ??= fold(`${cell(source, 1)} ${cell(source, headings.length)}`);
      if (source.name.includes(query)) return source.name === query ? 3 : 2;
      return source.text.includes(query) ? 1 : 0;
    };
    const key = [cell, (source) => source.rank][view.column] ?? amount;
    const compare = view.column ? (a, b) => a - b : collator.compare;
    return sources
      .map((source) => ({ row: source.row, near: closeness(source), key: key(source, view.column) }))
      .filter((each) => each.near)
      .sort((a, b) => b.near - a.near || view.sign * compare(a.key, b.key));
  }

  function draw(most = view.wanted) {
    const found = matches();
    const shown = found.slice(0, most).map((each) => each.row);
    const body = table.tBodies[0];
    // Rows that stay are left alone, and so keep the keyboard's focus.
    if (body.rows.length !== shown.length || shown.some((row, n) => body.rows[n] !== row)) {
      body.replaceChildren(...shown);
    }
    byId("search").value = view.search;
    byId("verdict").value = view.verdict;
    table.querySelector("[aria-sort]").removeAttribute("aria-sort");
    headings[view.column].setAttribute("aria-sort", view.sign > 0 ? "ascending" : "descending");
    byId("more").hidden = shown.length === found.length;
    const [some, all] = [shown.length, found.length].map((n) => n.toLocaleString("en"));
    const which = found.length < sources.length ? " that match" : "";
    byId("status").textContent = found.length
      ? `Showing ${some} of ${all}${which}.`
      : "No source matches.";
  }

  function change(changes) {
    view = { ...view, ...changes };
    draw();
    history.replaceState(view, "");
  }

  function arrive() {
    const verdict = location.hash.match(/^#only-(\w+)$/)?.[1];
    change(history.state ?? (verdict && { ...fresh, verdict }));
  }

  headings.forEach((heading, column) => {
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    button.onclick = () => change({ column, sign: view.column === column ? -view.sign : 1 });
    heading.append(button);
  });
  for (const name of ["search", "verdict"]) {
    byId(name).oninput = ({ target }) => change({ [name]: target.value, wanted: ON_SCREEN });
  }
  byId("more").onclick = () => {
    const next = view.wanted;
    change({ wanted: next + 4 * ON_SCREEN });
    table.tBodies[0].rows[next].querySelector("a").focus({ preventScroll: true });
  };
  // A link to the place where one already is makes no new entry.
  for (const link of document.querySelectorAll("[href^='#only-']")) {
    const verdict = link.hash.slice("#only-".length);
    link.onclick = () => void (link.hash === location.hash && change({ ...fresh, verdict }));
  }
  addEventListener("hashchange", arrive);
  addEventListener("beforeprint", () => draw(Math.max(view.wanted, ON_PAPER)));
  addEventListener("afterprint", () => draw());
  arrive();
  table.classList.add("paged");
}

// Past the first few hundred, the sources' pages are compressed until they are asked for.
async function unpackPage() {
  const page = /^#source-\d+$/.test(location.hash) && byId(location.hash.slice(1));
  if (!page || page.firstChild) return;
  const { plain, packs } = byId("pages").dataset;
  const place = page.id.slice("source-".length) - 1 - plain;
  const pack = document.querySelectorAll(".pack")[Math.floor(place / packs)].textContent;
  const bytes = new Blob([Uint8Array.from(atob(pack), (letter) => letter.charCodeAt(0))]);
  const text = new Response(bytes.stream().pipeThrough(new DecompressionStream("gzip")));
  page.innerHTML = (await text.json())[place % packs];
}

// The page is built up from parts that name no other source, never cut down from this one.
function savePage(own) {
  const card = (own.content ?? own).querySelector("article");
  const name = card.querySelector("h1 bdi").textContent;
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
unpackPage();
addEventListener("hashchange", unpackPage);
byId("pages").onclick = ({ target }) => {
  if (target.matches(".save")) savePage(target.closest("#pages > *").querySelector(":scope > .own"));
};
