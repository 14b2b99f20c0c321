// Panning and zooming. Both only change one transform, however large the graph is.

const SCALES = [0.04, 2];
const READABLE = 0.66;
const FAR = 0.5; // below this a card shows only its id
const NAMELESS = 0.12; // and below this it has no room for that
const MARGIN = 44;

/** Follow a pointer until it is released. `move` gets the distance so far; `end` whether it moved at all. */
export function track(down, move, end) {
  const over = new AbortController();
  const listen = (type, listener) =>
    addEventListener(type, (event) => event.pointerId === down.pointerId && listener(event), {
      signal: over.signal,
    });
  let moved = false;
  listen("pointermove", (event) => {
    const [dx, dy] = [event.clientX - down.clientX, event.clientY - down.clientY];
    moved ||= Math.hypot(dx, dy) > 4;
    if (moved) move(dx, dy, event);
  });
  for (const type of ["pointerup", "pointercancel"]) {
    listen(type, (event) => {
      over.abort();
      end(moved, event);
    });
  }
}

export class Viewport {
  x = 0;
  y = 0;
  scale = 1;
  /** Until the user pans or zooms, the view follows the graph's size and the window's. */
  isSteered = false;
  #resting;

  /** `extent` gives the box around all that is drawn, or null. */
  constructor(stage, world, extent) {
    Object.assign(this, { stage, world, extent });
    stage.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    new ResizeObserver(() => this.settle()).observe(stage);
  }

  get middle() {
    return [
      (this.stage.clientWidth / 2 - this.x) / this.scale,
      (this.stage.clientHeight / 2 - this.y) / this.scale,
    ];
  }

  pointOf({ clientX, clientY }) {
    const { left, top } = this.stage.getBoundingClientRect();
    return [(clientX - left - this.x) / this.scale, (clientY - top - this.y) / this.scale];
  }

  drag(down, onClick) {
    const { x, y } = this;
    track(
      down,
      (dx, dy) => this.#steer(x + dx, y + dy, this.scale),
      (moved) => moved || onClick(),
    );
  }

  zoom(factor, [atX, atY] = [this.stage.clientWidth / 2, this.stage.clientHeight / 2]) {
    const scale = Math.min(Math.max(this.scale * factor, SCALES[0]), SCALES[1]);
    const ratio = scale / this.scale;
    this.#steer(atX - (atX - this.x) * ratio, atY - (atY - this.y) * ratio, scale);
  }

  settle() {
    if (!this.isSteered) this.#frame(READABLE);
  }

  fit() {
    this.#frame(SCALES[0]);
    this.isSteered = this.scale < READABLE;
  }

  /** Pan just far enough for the box to be seen, clear of the tools that float above the stage. */
  reveal([x, y, width, height]) {
    const shift = (start, size, [from, to]) =>
      Math.max(from + MARGIN / 2 - start, Math.min(0, to - MARGIN / 2 - start - size));
    const dx = shift(this.x + x * this.scale, width * this.scale, [0, this.stage.clientWidth]);
    const dy = shift(this.y + y * this.scale, height * this.scale, this.#clearBand());
    if (dx || dy) this.#steer(this.x + dx, this.y + dy, this.scale);
  }

  /** Put the box in the middle, large enough to read. */
  goTo([x, y, width, height]) {
    const scale = this.scale < READABLE ? 1 : this.scale;
    const { clientWidth, clientHeight } = this.stage;
    this.#steer(clientWidth / 2 - (x + width / 2) * scale, clientHeight / 2 - (y + height / 2) * scale, scale);
  }

  /** The top and bottom of the part of the stage that no tool covers. */
  #clearBand() {
    const { clientHeight } = this.stage;
    let [top, bottom] = [0, clientHeight];
    for (const { offsetTop, offsetHeight } of this.stage.parentElement.querySelectorAll(".float")) {
      if (offsetTop < clientHeight / 2) top = Math.max(top, offsetTop + offsetHeight);
      else bottom = Math.min(bottom, offsetTop);
    }
    return [top, bottom];
  }

  #frame(smallest) {
    const [box, { clientWidth, clientHeight }] = [this.extent(), this.stage];
    if (!box || !clientWidth) return;
    const [x, y, width, height] = box;
    const fitting = Math.min((clientWidth - MARGIN) / width, (clientHeight - 3 * MARGIN) / height, 1);
    const scale = Math.max(fitting, smallest);
    const left = Math.max((clientWidth - width * scale) / 2, MARGIN / 2);
    this.#set(left - x * scale, (clientHeight - height * scale) / 2 - y * scale, scale);
  }

  #wheel(event) {
    event.preventDefault();
    const unit = event.deltaMode ? 16 : 1;
    if (event.ctrlKey || event.metaKey) {
      const { left, top } = this.stage.getBoundingClientRect();
      const turn = Math.max(-30, Math.min(30, event.deltaY * unit));
      this.zoom(Math.exp(-turn / 120), [event.clientX - left, event.clientY - top]);
    } else {
      this.#steer(this.x - event.deltaX * unit, this.y - event.deltaY * unit, this.scale);
    }
  }

  #steer(x, y, scale) {
    this.isSteered = true;
    // A layer of its own moves without being painted again, but is blurred by zooming; so only for a moment.
    this.world.classList.add("moving");
    clearTimeout(this.#resting);
    this.#resting = setTimeout(() => this.world.classList.remove("moving"), 400);
    this.#set(x, y, scale);
  }

  #set(x, y, scale) {
    Object.assign(this, { x, y, scale });
    this.world.style.transform = `translate(${Math.round(x)}px, ${Math.round(y)}px) scale(${scale})`;
    this.world.classList.toggle("far", scale < FAR);
    this.world.classList.toggle("nameless", scale < NAMELESS);
    // Changing this restyles every card, so it is left alone where nothing uses it.
    if (scale < FAR && scale >= NAMELESS) this.world.style.setProperty("--scale", scale.toFixed(2));
  }
}
