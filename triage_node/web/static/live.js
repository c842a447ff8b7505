// What both pages share: keeping in touch with the node, patching a page in place, and keys.

const POLL_MS = 2000;
const PATIENCE_MS = 12000; // a write may wait 8 s for the database

export const $ = (selector, within = document) => within.querySelector(selector);
export const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];

let version = null; // the ETag of what is shown
let latest = 0; // the number of the last request, since an earlier one may be answered later
let acting = 0;

function banner(id, shown, text) {
  const element = $(`#${id}`);
  element.hidden = !shown;
  if (text && $("span", element).textContent !== text) $("span", element).textContent = text;
}

function ask(url, options = {}) {
  return fetch(url, { cache: "no-store", signal: AbortSignal.timeout(PATIENCE_MS), ...options });
}

/** Make `old` like `fresh`, keeping the nodes that stay, and with them the focus and pictures. */
function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  // A study's page answers for the films that it was opened with, whatever has come since.
  if (old.matches?.("#study [name=seen]")) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const spare = [...old.childNodes];
  const wanted = [...fresh.childNodes].map((child) => {
    const index = spare.findIndex((n) => n.nodeName === child.nodeName && n.id === child.id);
    if (index < 0) return child;
    const [twin] = spare.splice(index, 1);
    patch(twin, child);
    return twin;
  });
  for (const node of spare) node.remove();
  wanted.forEach((node, index) => {
    if (old.childNodes[index] !== node) old.insertBefore(node, old.childNodes[index] ?? null);
  });
}

async function show(response, number) {
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (number !== latest) return;
  const focused = document.activeElement;
  for (const part of $$("[data-live]")) patch(part, page.getElementById(part.id));
  if (focused !== document.activeElement) focused.focus({ preventScroll: true });
  document.title = page.title;
  version = response.headers.get("ETag");
}

/** Follow a link or send a form, and patch in the page that results. True if it was done. */
export async function go(url, options) {
  const number = ++latest;
  acting++;
  try {
    const response = await ask(url, options);
    if (!response.ok) throw new Error((await response.json()).detail);
    await show(response, number);
    if (number === latest) history.replaceState(null, "", response.url);
    banner("failed", false);
    return true;
  } catch (error) {
    banner("failed", true, error.name === "Error" ? error.message : "The node did not answer.");
    return false;
  } finally {
    acting--;
  }
}

export function send(form, submitter) {
  const body = new URLSearchParams(new FormData(form, submitter));
  return form.method === "post" ? go(form.action, { method: "POST", body }) : go(`${form.action}?${body}`);
}

/** Ask after the node's health for as long as the page is open, and after changes if `follow`. */
export async function watch({ follow }) {
  for (let contact = new Date(); ; await new Promise((done) => setTimeout(done, POLL_MS))) {
    let state = "lost";
    try {
      const health = await ask("/healthz");
      banner("unwell", !health.ok, (await health.json()).status);
      state = follow && !acting ? await refresh() : "live";
    } catch {
      banner("unwell", false);
    }
    if (state === "live") contact = new Date();
    banner("lost", state === "lost", contact.toLocaleTimeString([], { hourCycle: "h23" }));
    banner("signed-out", state === "signed-out");
    $("#pulse").hidden = state !== "live" || !$("#unwell").hidden;
    document.body.classList.toggle("stale", state !== "live");
  }
}

async function refresh() {
  const number = ++latest;
  const headers = version ? { "If-None-Match": version } : {};
  const response = await ask(location.href, { headers, redirect: "manual" });
  if (response.status === 401 || response.type === "opaqueredirect") return "signed-out";
  if (response.ok) await show(response, number);
  return response.ok || response.status === 304 ? "live" : "lost";
}

/** Single keys, outside of text fields. Only `j` and `k` repeat when held. */
export function bindKeys(actions) {
  const help = () => $("#keys").showModal();
  $("#show-keys").hidden = false;
  $("#show-keys").addEventListener("click", help);
  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || $("#keys").open) return;
    if (event.target.matches("input, select")) {
      if (event.key === "Escape") event.target.blur();
      return;
    }
    const action = { "?": help, ...actions }[event.key];
    if (!action || (event.repeat && !"jk".includes(event.key))) return;
    event.preventDefault();
    action();
  });
}
