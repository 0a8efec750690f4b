// The pages work without this script. It keeps them live.

const refreshMilliseconds = 1500;

async function load(url) {
  const response = await fetch(new URL(url, location.origin));
  if (!response.ok) throw new Error(response.statusText);
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

const liveParts = (page) => [...page.querySelectorAll("[data-live]")];
// shown has the HTML of each live part, by its id, as the server last sent it.
const shown = new Map(liveParts(document).map((part) => [part.id, part.innerHTML]));

function hasSelectedText(part) {
  const selection = getSelection();
  return !selection.isCollapsed && part.contains(selection.anchorNode);
}

// replacePart gives a part new content, and keeps its focus and how far its tables are scrolled.
function replacePart(part, fresh) {
  const controls = () => [...part.querySelectorAll("a, button, .scroll")];
  const tables = () => [...part.querySelectorAll(".scroll")];
  const target = (control) => control.getAttribute("href") ?? control.getAttribute("formaction");
  const focused = controls().find((control) => control === document.activeElement);
  const scrolled = tables().map((table) => table.scrollLeft);
  part.replaceChildren(...fresh.childNodes);
  for (const [i, table] of tables().entries()) table.scrollLeft = scrolled[i] ?? 0;
  if (focused) {
    const successor = controls().find((control) => target(control) === target(focused));
    successor?.focus({ preventScroll: true });
  }
  if (part.querySelector("canvas")) drawCharts();
}

// refresh replaces the parts that changed, except one in which the user has selected text.
async function refresh() {
  const page = await load(location.pathname + location.search);
  for (const fresh of liveParts(page)) {
    const part = document.getElementById(fresh.id);
    const changed = shown.get(fresh.id) !== fresh.innerHTML;
    if (!part || !changed || hasSelectedText(part)) continue;
    shown.set(fresh.id, fresh.innerHTML);
    replacePart(part, fresh);
  }
}

async function keepLive() {
  while (shown.size > 0) {
    await new Promise((wake) => setTimeout(wake, refreshMilliseconds));
    if (document.hidden) continue;
    const reached = await refresh().then(() => true, () => false);
    document.getElementById("offline").hidden = reached;
  }
}

// The server looks for differences for a limited time, so it may send a short page of them.
// fillDiff adds the following pages until this one is full.
async function fillDiff() {
  const rows = document.getElementById("differences");
  if (!rows) return;
  while (rows.children.length < Number(rows.dataset.wanted)) {
    const next = document.querySelector("#paging a[rel=next]");
    if (!next) return;
    const page = await load(next.getAttribute("href"));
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
