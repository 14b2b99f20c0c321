// The keys that work on every canvas.

import { neighbour } from "./geometry.js";

export const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** Zoom, or move the focus to another card and tell `onReach`. Says whether the key was one of these. */
export function navigate(canvas, key, onReach) {
  const zoom = { "+": 1.25, "=": 1.25, "-": 0.8 }[key];
  if (zoom) canvas.viewport.zoom(zoom);
  else if (key === "0") canvas.viewport.fit();
  else if (key === "/") canvas.finder.open(onReach);
  else if (key in ARROWS) {
    const from = document.activeElement.dataset.node;
    const to = canvas.boxes.has(from)
      ? neighbour(canvas.boxes, from, ARROWS[key])
      : canvas.scene.cards[0]?.id;
    if (to != null) {
      canvas.focus(to);
      onReach(to);
    }
  } else return false;
  return true;
}
