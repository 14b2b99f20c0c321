import { svg } from "./dom.js";

// Strokes on a grid of 16 by 16.
const PATHS = {
  agent: "M8 2l1.5 4.5L14 8l-4.5 1.5L8 14l-1.5-4.5L2 8l4.5-1.5z",
  run: "M3 4.5L6.5 8 3 11.5M8.5 12H13",
  graph: "M2 6h4v4H2zM10 2h4v4h-4zM10 10h4v4h-4zM6 8h2M10 4H8v8h2",
  loop: "M13 8a5 5 0 1 1-1.7-3.75M12 1.5v3.2H8.8",
  undo: "M5.5 3L2.5 6l3 3M2.5 6H10a3.5 3.5 0 0 1 0 7H7",
  redo: "M10.5 3l3 3-3 3M13.5 6H6a3.5 3.5 0 0 0 0 7h3",
  plus: "M8 3v10M3 8h10",
  minus: "M3 8h10",
  fit: "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10",
  tidy: "M2.5 2.5h4v4h-4zM9.5 2.5h4v4h-4zM2.5 9.5h4v4h-4zM9.5 9.5h4v4h-4z",
  cross: "M4 4l8 8M12 4l-8 8",
  check: "M3.5 8.5l3 3 6-7",
  trash: "M3 4.5h10M6 4.5v-2h4v2M4.5 4.5l.5 9h6l.5-9",
  play: "M5 3l8 5-8 5z",
  stop: "M4 4h8v8H4z",
  pause: "M6 4v8M10 4v8",
  back: "M10 3L5 8l5 5",
  next: "M6 3l5 5-5 5",
  alert: "M8 3.5V9M8 12.3v.2",
  busy: "M13 8a5 5 0 1 1-5-5",
  help: "M5.7 5.7A2.35 2.35 0 1 1 8 8.3v1.2M8 12.5v.2",
  branch: "M4.5 2v8.5M4.5 10.5a1.75 1.75 0 1 0 .01 0M11.5 2.5a1.75 1.75 0 1 0 .01 0M11.5 6c0 3-7 1.5-7 4.5",
  search: "M7 2.5a4.5 4.5 0 1 0 .01 0M10.3 10.3L14 14",
  follow: "M8 4a4 4 0 1 0 .01 0M8 1.5V4M8 12v2.5M1.5 8H4M12 8h2.5",
  review: "M1.5 8S4 3.5 8 3.5 14.5 8 14.5 8 12 12.5 8 12.5 1.5 8 1.5 8zM8 6.2a1.8 1.8 0 1 0 .01 0",
  file: "M4 2h5l3.5 3.5V14H4zM9 2v3.5h3.5",
};

export const icon = (name) =>
  svg(
    `svg.icon.icon-${name}`,
    { viewBox: "0 0 16 16", "aria-hidden": "true" },
    svg("path", { d: PATHS[name] }),
  );
