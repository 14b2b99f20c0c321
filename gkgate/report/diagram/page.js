"use strict";
const [canvas, world, search, found, overview] = ["canvas", "world", "search", "found", "overview"].map((id) =>
  document.getElementById(id),
);
const cards = [...canvas.querySelectorAll(".card")];
const links = [...canvas.querySelectorAll("[data-from]")];
const sections = [...document.querySelectorAll("aside section")];
// Not the names of a node's neighbours, which would match half the graph.
const words = sections.map((section) =>
  [...section.querySelectorAll("h2, p, code, .badge")].map((part) => part.textContent.toLowerCase()).join("\n"),
);
const READABLE = 0.85;
const SMALLEST_OPENING = 0.6;
const size = { width: +canvas.dataset.width, height: +canvas.dataset.height };
const view = { x: 0, y: 0, scale: 1 };
const pointers = new Map();
let matches = [];
let chosen = null;
let travelled = 0;

function draw() {
  world.setAttribute("transform", `translate(${view.x} ${view.y}) scale(${view.scale})`);
}

function fittingScale() {
  return Math.min((canvas.clientWidth - 24) / size.width, (canvas.clientHeight - 24) / size.height, 1.15);
}

function centre(x, y, scale) {
  Object.assign(view, { scale, x: canvas.clientWidth / 2 - x * scale, y: canvas.clientHeight / 2 - y * scale });
  draw();
}

function fit() {
  centre(size.width / 2, size.height / 2, fittingScale());
}

// A graph too large to read whole opens where its run is at work or has failed, else at its start.
function begin() {
  if (fittingScale() >= SMALLEST_OPENING || !cards.length) return fit();
  const card = canvas.querySelector(".card.busy, .card.bad") ?? cards[0];
  const { e: x, f: y } = card.transform.baseVal[0].matrix;
  const box = card.getBBox();
  const within = (wanted, length, room) => {
    const half = room / 2 / READABLE;
    return length < 2 * half ? length / 2 : Math.min(Math.max(wanted, half), length - half);
  };
  centre(
    within(x + box.width / 2, size.width, canvas.clientWidth),
    within(y + box.height / 2, size.height, canvas.clientHeight),
    READABLE,
  );
}

function zoom(factor, x = canvas.clientWidth / 2, y = canvas.clientHeight / 2) {
  const scale = Math.min(Math.max(view.scale * factor, fittingScale() / 2), 3);
  view.x = x - ((x - view.x) * scale) / view.scale;
  view.y = y - ((y - view.y) * scale) / view.scale;
  view.scale = scale;
  draw();
}

function pan(x, y) {
  view.x += x;
  view.y += y;
  draw();
}

function choose(index) {
  chosen = index;
  const lit = new Set(index === null ? matches : [index]);
  for (const link of links) {
    const ends = [+link.dataset.from, +link.dataset.to];
    if (link.classList.toggle("lit", ends.includes(index))) ends.forEach((end) => lit.add(end));
  }
  cards.forEach((card, at) => {
    card.classList.toggle("lit", lit.has(at));
    card.classList.toggle("chosen", at === index);
    sections[at].hidden = at !== index;
  });
  overview.hidden = index !== null;
  world.classList.toggle("focused", index !== null || search.value.trim() !== "");
}

function goTo(index) {
  const { e: x, f: y } = cards[index].transform.baseVal[0].matrix;
  const box = cards[index].getBBox();
  const [seen, frame] = [cards[index], canvas].map((element) => element.getBoundingClientRect());
  const inView = seen.left > frame.left && seen.right < frame.right && seen.top > frame.top && seen.bottom < frame.bottom;
  if (!inView || view.scale < 0.7) centre(x + box.width / 2, y + box.height / 2, Math.max(view.scale, 0.9));
  choose(index);
}

function find() {
  const terms = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const hits = [...words.keys()].filter((at) => terms.length && terms.every((term) => words[at].includes(term)));
  const named = (at) => sections[at].firstChild.textContent.toLowerCase().includes(terms[0]);
  matches = hits.sort((one, other) => named(other) - named(one));
  found.textContent = terms.length ? `${matches.length} found` : "";
  choose(null);
}

function onCanvas(event) {
  const { left, top } = canvas.getBoundingClientRect();
  return { x: event.clientX - left, y: event.clientY - top };
}

canvas.addEventListener("pointerdown", (event) => {
  pointers.set(event.pointerId, onCanvas(event));
  travelled = 0;
});
addEventListener("pointermove", (event) => {
  const from = pointers.get(event.pointerId);
  if (!from) return;
  const to = onCanvas(event);
  const other = [...pointers.values()].find((point) => point !== from);
  const apart = (point) => Math.hypot(point.x - other.x, point.y - other.y) || 1;
  if (other) zoom(apart(to) / apart(from), other.x, other.y);
  else pan(to.x - from.x, to.y - from.y);
  travelled += Math.hypot(to.x - from.x, to.y - from.y);
  pointers.set(event.pointerId, to);
});
for (const type of ["pointerup", "pointercancel"]) {
  addEventListener(type, (event) => pointers.delete(event.pointerId));
}
canvas.addEventListener("click", (event) => {
  const card = event.target.closest(".card");
  if (travelled < 5) choose(card ? cards.indexOf(card) : null);
});
canvas.addEventListener(
  "wheel",
  (event) => {
    event.preventDefault();
    const { x, y } = onCanvas(event);
    zoom(Math.exp(-event.deltaY * (event.ctrlKey ? 0.01 : 0.002)), x, y);
  },
  { passive: false },
);
cards.forEach((card, index) => {
  card.tabIndex = 0;
  card.addEventListener("focus", () => pointers.size || goTo(index));
});
document.querySelector("aside").addEventListener("click", (event) => {
  const jump = event.target.closest("[data-go]");
  if (jump) goTo(+jump.dataset.go);
});
search.addEventListener("input", find);
search.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !matches.length) return;
  const next = (matches.indexOf(chosen) + 1) % matches.length;
  found.textContent = `${next + 1} of ${matches.length}`;
  goTo(matches[next]);
});

const keys = {
  "/": () => search.focus(),
  "+": () => zoom(1.25),
  "=": () => zoom(1.25),
  "-": () => zoom(0.8),
  0: fit,
  ArrowLeft: () => pan(80, 0),
  ArrowRight: () => pan(-80, 0),
  ArrowUp: () => pan(0, 80),
  ArrowDown: () => pan(0, -80),
};
addEventListener("keydown", (event) => {
  if (event.key === "Escape") {
    search.value = "";
    search.blur();
    find();
  } else if (keys[event.key] && event.target !== search && !event.ctrlKey && !event.metaKey && !event.altKey) {
    event.preventDefault();
    keys[event.key]();
  }
});
for (const [id, key] of Object.entries({ in: "+", out: "-", fit: "0" })) {
  document.getElementById(id).addEventListener("click", keys[key]);
}
begin();
