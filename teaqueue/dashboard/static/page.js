// Follows tabs, pages and searches without loading the page anew, which would lose its place and the focus.
import { refresh } from "./live.js";

const search = document.getElementById("search");
const list = document.getElementById("list");

function fillSearch() {
  search.value = new URLSearchParams(location.search).get("search") ?? "";
}

// Which tab is first depends on the counts, and must not change under the user when they do.
function pinTab() {
  if (!location.search) history.replaceState(null, "", list.querySelector("[aria-current]").href);
}

async function load() {
  fillSearch();
  list.setAttribute("aria-busy", "true");
  await refresh("all", list);
  list.removeAttribute("aria-busy");
}

async function go(address, showsResults = false) {
  if (new URL(address, location).href !== location.href) history.pushState(null, "", address);
  await load();
  if (showsResults || list.getBoundingClientRect().top < -search.offsetHeight * 3) list.scrollIntoView();
}

if (list) {
  pinTab();
  addEventListener("pageshow", fillSearch);
  addEventListener("popstate", load);
  search.form.addEventListener("submit", (event) => {
    event.preventDefault();
    go(search.value.trim() ? `?${new URLSearchParams({ search: search.value.trim() })}` : "?state=waiting", true);
  });
  addEventListener("click", (event) => {
    const link = event.target.closest("a[href^='?']");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go(link.href);
  });
}
