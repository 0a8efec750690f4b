// The pages work without this script. It keeps them live, and lets nothing move under the pointer.

const refreshMilliseconds = 1500;

const parse = (text) => new DOMParser().parseFromString(text, "text/html");

async function load(url) {
  const response = await fetch(new URL(url, location.origin + location.pathname));
  if (!response.ok) throw new Error(response.statusText);
  return parse(await response.text());
}

const liveParts = (page) => [...page.querySelectorAll("[data-live]")];
// shown has the HTML of each live part, by its id, as the server last sent it.
const shown = new Map(liveParts(document).map((part) => [part.id, part.innerHTML]));

// pointed is the element under the pointer, and pressed says that a click is half done.
let pointed = null;
let pressed = false;
document.addEventListener("pointermove", (event) => { pointed = event.pointerType === "touch" ? null : event.target; });
document.documentElement.addEventListener("pointerleave", () => { pointed = null; });
document.addEventListener("pointerdown", () => { pressed = true; });
for (const name of ["pointerup", "pointercancel"]) document.addEventListener(name, () => { pressed = false; });

function hasSelectedText(part) {
  const selection = getSelection();
  return !selection.isCollapsed && part.contains(selection.anchorNode);
}

// morph makes a node like a fresh one. It keeps the nodes that it can, and with them focus and scrolling.
function morph(node, fresh) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.nodeValue !== fresh.nodeValue) node.nodeValue = fresh.nodeValue;
    return;
  }
  if (node.tagName === "CANVAS") {
    if (node.dataset.chart !== fresh.dataset.chart) node.replaceWith(fresh);
    return;
  }
  for (const name of node.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && name !== "open" && name !== "style") node.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  if (fresh.firstElementChild?.id && (node.tagName === "TBODY" || node.tagName === "UL")) morphRows(node, fresh);
  else morphChildren(node, fresh);
}

function morphChildren(node, fresh) {
  const children = [...node.childNodes];
  const freshChildren = [...fresh.childNodes];
  for (const [i, child] of freshChildren.entries()) {
    if (!children[i]) node.append(child);
    else if (children[i].nodeName === child.nodeName) morph(children[i], child);
    else children[i].replaceWith(child);
  }
  for (const surplus of children.slice(freshChildren.length)) surplus.remove();
}

// morphRows matches rows by their ids. While the pointer is on one, they keep their order, and new ones come last.
function morphRows(list, fresh) {
  const rows = new Map([...list.children].map((row) => [row.id, row]));
  const keepsOrder = list.contains(pointed);
  const wanted = [...fresh.children].map((freshRow) => {
    const row = rows.get(freshRow.id);
    rows.delete(freshRow.id);
    if (row) morph(row, freshRow);
    return row ?? freshRow;
  });
  for (const gone of rows.values()) if (!gone.contains(pointed)) gone.remove();
  for (const [i, row] of wanted.entries()) {
    if (keepsOrder && row.parentNode !== list) list.append(row);
    else if (!keepsOrder && list.children[i] !== row) list.insertBefore(row, list.children[i] ?? null);
  }
}

// holdStill makes a change, and then scrolls or pads the page so that what the pointer is on stays where it was.
function holdStill(change) {
  const anchor = pointed?.closest?.("tr, li, form");
  const before = anchor?.getBoundingClientRect().top;
  const main = document.querySelector("main");
  if (!anchor) main.style.padding = "";
  change();
  if (!anchor?.isConnected) return;
  const offset = () => anchor.getBoundingClientRect().top - before;
  const pad = (side, pixels) => { main.style[side] = parseFloat(getComputedStyle(main)[side]) + pixels + "px"; };
  if (offset() > 1) {
    main.style.minHeight = scrollY + offset() + innerHeight + "px";
  }
  scrollBy(0, offset());
  if (offset() < -1) pad("paddingTop", -offset());
}

// refresh updates the parts that changed, except one in which the user has selected text.
async function refresh() {
  const page = await load(location.search);
  if (pressed) return;
  const charts = () => [...document.querySelectorAll("canvas")].map((canvas) => canvas.dataset.chart).join();
  const drawn = charts();
  holdStill(() => {
    for (const id of shown.keys()) {
      const part = document.getElementById(id);
      const fresh = page.getElementById(id);
      if (!fresh || shown.get(id) === fresh.innerHTML || hasSelectedText(part)) continue;
      shown.set(id, fresh.innerHTML);
      morph(part, fresh);
    }
  });
  if (charts() !== drawn) drawCharts();
}

async function keepLive() {
  while (shown.size > 0) {
    await new Promise((wake) => setTimeout(wake, refreshMilliseconds));
    if (document.hidden) continue;
    const reached = await refresh().then(() => true, () => false);
    document.getElementById("offline").hidden = reached;
  }
}

// The server searches for a limited time, so it may send a short page. fillRows adds the following pages until this one is full.
async function fillRows() {
  const rows = document.getElementById("rows");
  while (rows && rows.children.length < Number(rows.dataset.wanted)) {
    const next = document.querySelector("#paging a[rel=next]");
    if (!next) return;
    next.textContent = "Searching…";
    const page = await load(next.getAttribute("href"));
    rows.append(...page.getElementById("rows").children);
    document.getElementById("paging").replaceWith(page.getElementById("paging"));
  }
}

// act presses a button without leaving the page. A question or an error from the server becomes a dialog.
async function act(button) {
  const response = await fetch(new URL(button.getAttribute("formaction"), location.origin), { method: "POST", redirect: "manual" });
  document.querySelector("dialog")?.remove();
  const question = parse(await response.text()).getElementById("question");
  if (!question) return refresh();
  const dialog = document.createElement("dialog");
  dialog.closedBy = "any";
  dialog.append(...question.childNodes);
  dialog.querySelector("a")?.addEventListener("click", (event) => {
    event.preventDefault();
    dialog.remove();
  });
  document.body.append(dialog);
  dialog.showModal();
  dialog.querySelector("a")?.focus();
}

document.addEventListener("submit", (event) => {
  const staysHere = shown.size > 0 && event.target.matches(".actions") && event.submitter.getAttribute("formaction") !== "/reload";
  if (!staysHere) return;
  event.preventDefault();
  act(event.submitter).catch(() => { document.getElementById("offline").hidden = false; });
});

// keepDraft keeps the workbench's edit of each rule for as long as the tab is open, unless the config's rule changes.
function keepDraft(editor) {
  const key = "draft " + editor.dataset.draft;
  const draft = JSON.parse(sessionStorage.getItem(key));
  if (editor.dataset.fresh && draft?.original === editor.dataset.original) editor.value = draft.text;
  const save = () => sessionStorage.setItem(key, JSON.stringify({ original: editor.dataset.original, text: editor.value }));
  save();
  editor.addEventListener("input", save);
  editor.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) editor.form.requestSubmit();
  });
  document.getElementById("revert").hidden = false;
  document.getElementById("revert").addEventListener("click", () => {
    editor.value = editor.dataset.original;
    save();
  });
}

for (const editor of document.querySelectorAll("textarea[data-draft]")) keepDraft(editor);
keepLive();
fillRows();
