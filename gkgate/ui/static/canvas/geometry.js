// Boxes are [x, y, width, height]. The server lays the graph out; this is for what was moved by hand.

const GAP = 24;
const DIP = 56; // how far below two cards that stand level a wire turns back

export function around(boxes, margin = 0) {
  const left = Math.min(...boxes.map(([x]) => x)) - margin;
  const top = Math.min(...boxes.map(([, y]) => y)) - margin;
  const right = Math.max(...boxes.map(([x, , width]) => x + width)) + margin;
  const bottom = Math.max(...boxes.map(([, y, , height]) => y + height)) + margin;
  return [left, top, right - left, bottom - top];
}

export const overlaps = (a, b, gap = 0) =>
  a[0] < b[0] + b[2] + gap &&
  b[0] < a[0] + a[2] + gap &&
  a[1] < b[1] + b[3] + gap &&
  b[1] < a[1] + a[3] + gap;

/** Each card's box: where it was put, else where the layout wants it or the first free spot below. */
export function placed(cards, places) {
  const boxes = new Map();
  const byHand = cards.filter(({ id }) => Object.hasOwn(places, id));
  for (const { id, box } of byHand) boxes.set(id, [...places[id], box[2], box[3]]);
  for (const { id, box } of cards) {
    if (!boxes.has(id)) boxes.set(id, byHand.length ? freeSpot(box, boxes) : box);
  }
  return boxes;
}

export function freeSpot(wanted, boxes) {
  const box = [...wanted];
  let inTheWay;
  while ((inTheWay = [...boxes.values()].find((other) => overlaps(box, other, GAP / 2)))) {
    box[1] = inTheWay[1] + inTheWay[3] + GAP;
  }
  return box;
}

/** A wire's path, and where its label stands. One that cannot go from left to right goes up or down. */
export function curve(from, to) {
  const [start, end] = [sideOf(from, 1, 0.5), sideOf(to, 0, 0.5)];
  if (end[0] > start[0] + GAP / 2) {
    const reach = Math.max(GAP, Math.abs(end[0] - start[0]) / 2);
    return bezier(start, [start[0] + reach, start[1]], [end[0] - reach, end[1]], end);
  }
  const [isAbove, isBelow] = [to[1] + to[3] + GAP / 2 < from[1], from[1] + from[3] + GAP / 2 < to[1]];
  const [out, into] = [sideOf(from, 0.4, isAbove ? 0 : 1), sideOf(to, 0.6, isBelow ? 0 : 1)];
  const turn = isAbove || isBelow ? (out[1] + into[1]) / 2 : Math.max(out[1], into[1]) + DIP;
  return bezier(out, [out[0], turn], [into[0], turn], into);
}

const sideOf = ([x, y, width, height], across, down) => [x + width * across, y + height * down];

function bezier(a, b, c, d) {
  const at = [0, 1].map((axis) => (a[axis] + 3 * b[axis] + 3 * c[axis] + d[axis]) / 8);
  return { path: `M${a.join(" ")}C${[b, c, d].flat().join(" ")}`, at };
}

/** The head of the arrow at a path's end, which lies on an edge of `box` and points into it. */
export function arrowhead(path, [left, top, width]) {
  let x, y;
  for (const [, step, numbers] of path.matchAll(/([MCH])([^MCH]+)/g)) {
    const values = numbers.split(" ").map(Number);
    [x, y] = step === "H" ? [values[0], y] : values.slice(-2);
  }
  let shape = "-4 8h8"; // from below
  if (x <= left) shape = "-8 -4v8";
  else if (x >= left + width) shape = "8 -4v8";
  else if (y <= top) shape = "-4 -8h8";
  return `M${x} ${y}l${shape}z`;
}

/** The id of the nearest box in the direction [dx, dy]. */
export function neighbour(boxes, id, [dx, dy]) {
  const middle = ([x, y, width, height]) => [x + width / 2, y + height / 2];
  const [x0, y0] = middle(boxes.get(id));
  let best = [Infinity, null];
  for (const [other, box] of boxes) {
    const [x, y] = middle(box);
    const along = (x - x0) * dx + (y - y0) * dy;
    const distance = along + 2 * Math.abs((x - x0) * dy + (y - y0) * dx);
    if (along > 8 && distance < best[0]) best = [distance, other];
  }
  return best[1];
}
