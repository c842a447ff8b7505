import { $, $$, bindKeys, send, watch } from "./live.js";

const search = $("#search");
const undo = $("#undo");
const rows = () => $$("#studies tbody tr");
const selected = () => document.activeElement.closest("#studies tbody tr");
const select = (row) => row && $(".patient a", row).focus();

function step(by) {
  const all = rows();
  select(selected() ? all[all.indexOf(selected()) + by] : all[0]);
}

// The list moves by itself, so each marking names its patient and can be undone.
let fading;
async function mark(form) {
  const row = form.closest("tr");
  const following = row.nextElementSibling ?? row.previousElementSibling;
  const read = form.elements.read.value === "True";
  if (!(await send(form))) return;
  select(following);
  $("span", undo).textContent = `Marked ${read ? "read" : "unread"}: ${$(".patient a", row).textContent}`;
  undo.action = form.action;
  undo.dataset.row = row.id;
  undo.elements.read.value = !read;
  undo.hidden = false;
  clearTimeout(fading);
  fading = setTimeout(() => (undo.hidden = true), 15000);
}

async function unmark() {
  undo.elements.back.value = location.pathname + location.search;
  if (!(await send(undo))) return;
  undo.hidden = true;
  select(document.getElementById(undo.dataset.row));
}

// Only once typing pauses, since each search goes into the audit record.
let typing;
search.addEventListener("input", (event) => {
  clearTimeout(typing);
  typing = setTimeout(() => send(search), event.target.matches("select") ? 0 : 400);
});

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.closest("main")) return;
  event.preventDefault();
  if (form === undo) return unmark();
  if (form !== search) return mark(form);
  clearTimeout(typing);
  await send(search);
  select(rows()[0]);
});

// The second click of a double click would land on the study that has moved up.
$("#list").addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.matches("button")) event.preventDefault();
});

bindKeys({
  j: () => step(1),
  k: () => step(-1),
  r: () => selected() && mark($("form", selected())),
  u: () => undo.hidden || unmark(),
  "/": () => search.elements.q.select(),
});
watch({ follow: true });
