// The pages work without this script. It keeps them live.

async function load(url) {
  const response = await fetch(new URL(url, location.origin));
  if (!response.ok) throw new Error(response.statusText);
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

const liveParts = (page) => [...page.querySelectorAll("[data-live]")];
const shown = new Map(liveParts(document).map((part) => [part.id, part.innerHTML]));

// refresh replaces the parts that changed, and keeps the focus and any selection.
async function refresh() {
  for (const fresh of liveParts(await load(location.pathname + location.search))) {
    const part = document.getElementById(fresh.id);
    const selection = getSelection();
    if (!part || shown.get(fresh.id) === fresh.innerHTML || (!selection.isCollapsed && part.contains(selection.anchorNode))) continue;
    const controls = () => [...part.querySelectorAll("a, button, .scroll")];
    const name = (control) => control.getAttribute("href") ?? control.getAttribute("formaction");
    const focused = controls().find((control) => control === document.activeElement);
    const scrolled = [...part.querySelectorAll(".scroll")].map((table) => table.scrollLeft);
    shown.set(fresh.id, fresh.innerHTML);
    part.replaceChildren(...fresh.childNodes);
    part.querySelectorAll(".scroll").forEach((table, i) => (table.scrollLeft = scrolled[i] ?? 0));
    if (focused) controls().find((control) => name(control) === name(focused))?.focus({ preventScroll: true });
    if (part.querySelector("canvas")) drawCharts();
  }
}

async function keepLive() {
  while (shown.size > 0) {
    await new Promise((wake) => setTimeout(wake, 1500));
    if (document.hidden) continue;
    const reached = await refresh().then(() => true, () => false);
    document.getElementById("offline").hidden = reached;
  }
}

// A diff is searched a moment at a time, so a page of it may come short.
async function fillDiff() {
  const rows = document.getElementById("differences");
  for (let more; rows && rows.children.length < Number(rows.dataset.wanted) && (more = document.querySelector("#paging a[rel=next]")); ) {
    const page = await load(more.getAttribute("href"));
    rows.append(...page.getElementById("differences").children);
    document.getElementById("paging").replaceWith(page.getElementById("paging"));
  }
}

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});
document.querySelector("textarea")?.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.target.form.requestSubmit();
});
keepLive();
fillDiff();
