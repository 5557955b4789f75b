"use strict";
// Shows a frame before and after on a canvas: as a wipe, side by side, as a difference, or alone.
// Points are [x, y] in the frame's own pixels, whatever the size of the pictures that stand for it.
class Viewer {
  static DIFFERENCE_DOUBLINGS = 3;
  mode = "wipe";
  wipe = 0.5;
  showsMarks = false;
  zoom = null;  // Screen pixels to a row of the frame. With none, the frame fits.
  frame = {};
  overlay = () => {};  // Draws on each pane, given the pen and the matrix from the frame to it.
  onview = () => {};
  ontool = null;  // If set, it has the left button: it takes the first event, and gives {move, end}.

  constructor(canvas, geometry) {
    Object.assign(this, {canvas, geometry, centre: [geometry.width / 2, geometry.height / 2]});
    this.pen = canvas.getContext("2d", {alpha: false});
    (this.observer = new ResizeObserver(() => this.set({}))).observe(canvas);
    canvas.onpointerdown = event => this.#press(event);
    canvas.oncontextmenu = event => event.preventDefault();
  }

  // `frame` has the pictures `before`, `after` and `marks`, their `names`, and any `alignment`:
  // the map that brings `before` into register with `after`.
  show(frame) {
    this.frame = frame;
    this.draw();
  }

  set(settings) {
    Object.assign(this, settings);
    const {width, height} = this.geometry, [x, y] = this.centre;
    this.centre = this.zoom ? [clamp(x, 0, width), clamp(y, 0, height)] : [width / 2, height / 2];
    this.wipe = clamp(this.wipe, 0, 1);
    this.draw();
    this.onview();
  }

  get shownMode() {
    return this.frame.before && this.frame.after ? this.mode : this.frame.before ? "before" : "after";
  }

  get #panes() {
    const [width, height] = ["clientWidth", "clientHeight"].map(side => Math.round(this.canvas[side] * devicePixelRatio));
    const half = Math.floor(width / 2) - 2;
    return this.shownMode === "side" ? [[0, 0, half, height], [width - half, 0, half, height]] : [[0, 0, width, height]];
  }

  get #upright() {
    return new DOMMatrix([...this.geometry.orientation, 0, 0]).scale(this.geometry.pixelAspect, 1);
  }

  get scale() {
    const {width, height} = this.geometry, [, , wide, high] = this.#panes[0];
    const corner = this.#upright.transformPoint({x: width, y: height});
    return this.zoom ?? Math.min(wide / Math.abs(corner.x), high / Math.abs(corner.y));
  }

  #matrix([left, top, width, height]) {
    const matrix = new DOMMatrix().translate(left + width / 2, top + height / 2).scale(this.scale)
      .multiply(this.#upright).translate(-this.centre[0], -this.centre[1]);
    // On whole pixels, or 1:1 would be resampled.
    return Object.assign(matrix, {e: Math.round(matrix.e), f: Math.round(matrix.f)});
  }

  #onScreen({clientX, clientY}) {
    const {left, top} = this.canvas.getBoundingClientRect();
    return {x: (clientX - left) * devicePixelRatio, y: (clientY - top) * devicePixelRatio};
  }

  // The point of the frame under a pointer. `start` is the event that chose the pane.
  point(event, start = event) {
    const pane = this.#panes.findLast(([left]) => left <= Math.max(this.#onScreen(start).x, 0));
    const {x, y} = this.#matrix(pane).inverse().transformPoint(this.#onScreen(event));
    return [x, y];
  }

  zoomAt(event, factor) {
    const before = this.point(event), wanted = this.scale * factor;
    this.zoom = null;
    this.zoom = wanted > this.scale ? Math.min(wanted, Math.max(16, 4 * this.scale)) : null;
    const after = this.point(event);
    this.set({centre: this.centre.map((value, n) => value + before[n] - after[n])});
  }

  // The left and right ends of the picture in the canvas, between which the wipe travels.
  get #span() {
    const [pane] = this.#panes, matrix = this.#matrix(pane), {width, height} = this.geometry;
    const ends = [{x: 0, y: 0}, {x: width, y: height}].map(corner => matrix.transformPoint(corner).x);
    return ends.map(x => clamp(x, 0, pane[2])).sort((a, b) => a - b);
  }

  get #edge() {
    const [left, right] = this.#span;
    return Math.round(left + this.wipe * (right - left));
  }

  #press(start) {
    const onEdge = Math.abs(this.#onScreen(start).x - this.#edge) < 14 * devicePixelRatio;
    let drag = start.button === 0 && this.ontool?.(start);
    if (!drag && start.button === 0 && this.shownMode === "wipe" && (onEdge || !this.zoom)) {
      const [left, right] = this.#span;
      drag = {move: event => this.set({wipe: (this.#onScreen(event).x - left) / (right - left)})};
      drag.move(start);
    } else if (!drag) {
      const held = this.point(start);
      drag = {move: event => this.set({centre: this.point(event, start).map((value, n) => this.centre[n] + held[n] - value)})};
    }
    this.canvas.setPointerCapture(start.pointerId);
    this.canvas.onpointermove = event => drag.move?.(event);
    this.canvas.onpointerup = this.canvas.onpointercancel = event => {
      this.canvas.onpointermove = this.canvas.onpointerup = this.canvas.onpointercancel = null;
      drag.end?.(event);
    };
  }

  draw() {
    const {canvas, pen, frame, shownMode: mode} = this, panes = this.#panes;
    const [left, , wide, height] = panes.at(-1), width = left + wide;
    if (width <= 0 || height <= 0) return;
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, {width, height});
    pen.fillStyle = "#0b0b0b";
    pen.fillRect(0, 0, width, height);
    const [before, after] = frame.names ?? [], edge = this.#edge, whole = panes[0];
    if (mode === "difference") {
      this.#paint(frame.after, whole);
      this.#paint(frame.before, whole, {blend: "difference", alignment: frame.alignment});
      for (let n = 0; n < Viewer.DIFFERENCE_DOUBLINGS; n++) this.#paint(canvas, whole, {blend: "lighter"});
    } else if (mode === "wipe") {
      this.#paint(frame.before, whole, {clip: [0, 0, edge, height]});
      this.#paint(frame.after, whole, {clip: [edge, 0, width - edge, height]});
    } else {
      if (mode !== "after") this.#paint(frame.before, whole);
      if (mode !== "before") this.#paint(frame.after, panes.at(-1));
    }
    if (this.showsMarks) this.#paint(frame.marks, panes.at(-1));
    for (const pane of panes) this.#within(pane, () => this.overlay(pen, this.#matrix(pane)));
    if (mode === "wipe") this.#drawEdge(edge, height);
    const [first, last] = mode === "side" ? [0, width] : this.#span;
    if (mode === "difference") this.#label(`difference × ${2 ** Viewer.DIFFERENCE_DOUBLINGS}`, first, "left");
    else if (mode !== "after") this.#label(before, first, "left");
    if (mode !== "before" && mode !== "difference") this.#label(after, last, "right");
  }

  #within(box, act) {
    const {pen} = this;
    pen.save();
    pen.beginPath();
    pen.rect(...box);
    pen.clip();
    act();
    pen.restore();
  }

  #paint(picture, pane, {blend = "source-over", alignment, clip = pane} = {}) {
    const {pen, geometry: {width, height}} = this, matrix = this.#matrix(pane);
    if (picture) this.#within(clip, () => {
      pen.globalCompositeOperation = blend;
      pen.setTransform(matrix.multiply(new DOMMatrix(alignment)));
      if (picture === this.canvas) {
        pen.beginPath();
        pen.rect(0, 0, width, height);
        pen.clip();
        pen.resetTransform();
        return pen.drawImage(picture, 0, 0);
      }
      // Enlarged on purpose, the frame's own pixels show as squares.
      pen.imageSmoothingEnabled = !(this.zoom >= 1 && picture.width === width);
      pen.drawImage(picture, 0, 0, width, height);
    });
  }

  #drawEdge(x, height) {
    const {pen} = this, unit = devicePixelRatio;
    pen.fillStyle = "#ffffffb0";
    pen.fillRect(x, 0, 1, height);
    pen.beginPath();
    pen.roundRect(x - 3 * unit + 0.5, height / 2 - 18 * unit, 6 * unit, 36 * unit, 3 * unit);
    pen.fillStyle = "#fff";
    pen.fill();
  }

  #label(text, x, side) {
    if (!text) return;
    const {pen} = this, unit = devicePixelRatio;
    pen.font = `500 ${12 * unit}px system-ui, sans-serif`;
    const wide = pen.measureText(text).width + 14 * unit, left = side === "left" ? x + 8 * unit : x - wide - 8 * unit;
    pen.beginPath();
    pen.roundRect(left, 8 * unit, wide, 22 * unit, 4 * unit);
    pen.fillStyle = "#000000b0";
    pen.fill();
    pen.fillStyle = "#eee";
    pen.fillText(text, left + 7 * unit, 23 * unit);
  }
}
