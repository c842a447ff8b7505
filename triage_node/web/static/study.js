import { $, $$, bindKeys, go, send, watch } from "./live.js";

const SIDES = { x: "x", y: "y", w: "width", h: "height" };
const SMALLEST = 2; // per cent; less is a click

function draw(box) {
  for (const [name, attribute] of Object.entries(SIDES)) {
    $("#box rect").setAttribute(attribute, `${Math.max(0, box[name])}%`);
  }
}

function typedBox() {
  const { x, y, w, h } = $("#region").elements;
  return { x: +x.value, y: +y.value, w: +w.value, h: +h.value };
}

document.addEventListener("click", async (event) => {
  const link = event.target.closest("a[data-patch]");
  if (!link || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  if (await go(link.href)) $("#region")?.reset();
});

document.addEventListener("submit", (event) => {
  if (!event.target.matches("[data-patch]")) return;
  event.preventDefault();
  send(event.target, event.submitter);
});

document.addEventListener("input", () => draw(typedBox()));

document.addEventListener("pointerdown", (down) => {
  const film = down.target.closest(".film");
  if (!film || down.button) return;
  const { left, top, width, height } = film.getBoundingClientRect();
  const percent = (share) => Math.round(100 * Math.min(1, Math.max(0, share)));
  const at = (event) => [percent((event.clientX - left) / width), percent((event.clientY - top) / height)];
  const boxTo = (event) => {
    const [[x0, y0], [x1, y1]] = [at(down), at(event)];
    return { x: Math.min(x0, x1), y: Math.min(y0, y1), w: Math.abs(x1 - x0), h: Math.abs(y1 - y0) };
  };
  film.setPointerCapture(down.pointerId);
  film.onpointermove = (event) => draw(boxTo(event));
  film.onpointerup = film.onpointercancel = (event) => {
    film.onpointermove = film.onpointerup = film.onpointercancel = null;
    const box = boxTo(event);
    if (event.type === "pointercancel" || Math.min(box.w, box.h) < SMALLEST) return draw(typedBox());
    for (const name in SIDES) $("#region").elements[name].value = box[name];
    send($("#region"));
  };
});

function nextEvidence() {
  const links = $$(".explain");
  const shown = links.findIndex((link) => link.ariaCurrent === "true");
  (links[shown + 1] ?? links[shown])?.click(); // after the last, the plain film again
}

bindKeys({
  e: nextEvidence,
  b: () => $("#region")?.elements.x.focus(),
  v: () => $("#viewer")?.click(),
  r: () => $(".marking")?.requestSubmit(),
  w: () => $("#back").click(),
});
watch({ follow: false });
