// Boxes are [x, y, width, height]. The server lays the graph out; this is for what was moved by hand.

const GAP = 24;
const LANE = 22; // how far below the cards a wire runs back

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

/** From the right side of one box to the left side of another: the path, and where its label stands. */
export function curve(from, to) {
  const [x0, y0, x1, y1] = [from[0] + from[2], from[1] + from[3] / 2, to[0], to[1] + to[3] / 2];
  if (x1 > x0 + 12 || !to[2]) {
    const reach = Math.max(24, Math.abs(x1 - x0) / 2);
    return {
      path: `M${x0} ${y0}C${x0 + reach} ${y0} ${x1 - reach} ${y1} ${x1} ${y1}`,
      at: [(x0 + x1) / 2, (y0 + y1) / 2],
    };
  }
  const [upper, lower] = from[1] < to[1] ? [from, to] : [to, from];
  const fitsBetween = lower[1] - upper[1] - upper[3] > LANE;
  const bottom = Math.max(from[1] + from[3], to[1] + to[3]);
  const y = fitsBetween ? (upper[1] + upper[3] + lower[1]) / 2 : bottom + LANE;
  const turn = 36;
  return {
    path: `M${x0} ${y0}C${x0 + turn} ${y0} ${x0 + turn} ${y} ${x0} ${y}H${x1 - 8}C${x1 - turn} ${y} ${x1 - turn} ${y1} ${x1} ${y1}`,
    at: [(x0 + x1) / 2, y],
  };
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
