// Fetches frames ahead, and shows them in step at the film's rate.
// It drops none: if the server cannot keep up, it waits for a run of them, and then plays that.
import {askFrame} from "./api.js";

const MOST_BYTES = 1e9, DECODED_AHEAD = 8, BEHIND = 3, RETRY = 2000;
// How long a frame must rest before all its pixels are fetched, which for a large one slows stepping.
const SETTLE = {small: 120, large: 700}, LARGE = 1e6;
const AHEAD = {playing: 480, stopped: 72}, RUN_SECONDS = 3;

export class Player {
  frame = 0;
  speed = 0;  // Frames to a step, backwards if negative.
  range = null;  // The frames that are looped, as {start, stop}.
  shown = null;  // What is on the screen, as {frame, facts, blobs, pictures, exact}.
  isCurrent = false;  // Whether that is the present frame, as it should now be shown.
  rateShown = null;
  buffering = false;
  onshow = () => {};
  onchange = () => {};
  #cache = new Map();
  #decoded = new Set();
  #bytes = 0;
  #requests = 0;
  #direction = 1;
  #times = [];

  // `view(frame, exact)` gives the request for a frame as it should now be shown.
  constructor(reel, {frames, rate, geometry: {width, height}}, view) {
    Object.assign(this, {reel, frames, rate, view, settle: width * height > LARGE ? SETTLE.large : SETTLE.small});
  }

  close() {
    this.closed = true;
    this.speed = 0;
    for (const entry of this.#decoded) this.#release(entry);
    this.#cache.clear();
  }

  seek(frame) {
    this.#direction = frame < this.frame ? -1 : 1;
    this.frame = clamp(frame, 0, this.frames - 1);
    this.update();
  }

  play(speed) {
    const wasStopped = !this.speed;
    this.speed = speed;
    this.#direction = Math.sign(speed) || this.#direction;
    this.#times = [];
    this.rateShown = null;
    this.buffering = false;
    if (speed && this.range && !(this.range.start <= this.frame && this.frame < this.range.stop)) this.frame = this.range.start;
    this.due = performance.now();
    if (speed && wasStopped && !this.ticking) this.#tick(this.due);
    this.update();
  }

  has(frame) {
    return Boolean(this.#cache.get(this.#key(frame))?.blobs);
  }

  // Show the best picture that there is of the present frame, and fetch what should come next.
  update() {
    if (this.closed) return;
    const key = this.#key(this.frame, true), now = performance.now();
    if (key !== this.resting?.key) this.resting = {key, since: now};
    const exact = this.#cache.get(key), proxy = this.#cache.get(this.#key(this.frame));
    const best = !this.speed && exact?.pictures ? exact : proxy?.pictures || proxy?.error ? proxy : null;
    this.isCurrent = Boolean(best);
    if (best && best !== this.shown) this.onshow(this.shown = best);
    this.#fetch();
    clearTimeout(this.timer);
    if (!this.speed && !exact?.pictures) this.timer = setTimeout(() => this.update(), this.settle / 4);
    this.onchange();
  }

  #key(frame, exact = false) {
    return JSON.stringify(this.view(frame, exact));
  }

  // The frames that follow the present one, round the loop, each once.
  *#coming(most) {
    const {start, stop} = (this.speed && this.range) || {start: 0, stop: this.frames};
    const step = this.speed || this.#direction, length = stop - start;
    for (let n = 1; n <= Math.min(most, Math.max(length - 1, 1)); n++) {
      const frame = this.frame + n * step;
      if (this.speed && this.range) yield start + ((frame - start) % length + length) % length;
      else if (start <= frame && frame < stop) yield frame;
    }
  }

  #tick(now) {
    this.ticking = Boolean(this.speed);
    if (!this.speed) return;
    requestAnimationFrame(time => this.#tick(time));
    const [next] = this.#coming(1), interval = 1000 / this.rate;
    if (next === undefined) return this.play(0);
    if (this.buffering && [...this.#coming(RUN_SECONDS * this.rate)].every(frame => this.has(frame))) {
      Object.assign(this, {buffering: false, due: now});
    }
    if (this.buffering || now < this.due) return;
    const entry = this.#cache.get(this.#key(next));
    if (entry?.error) return this.play(0), this.seek(next);
    if (!entry?.blobs) {
      this.#times = [];
      this.buffering = true;
      return this.update();
    }
    if (!entry.pictures) return;
    this.due = Math.max(this.due, now - 2 * interval) + interval;
    this.#times = [...this.#times.slice(-2 * Math.ceil(this.rate)), now];
    if (this.#times.length > this.rate / 2 + 1) this.rateShown = 1000 * (this.#times.length - 1) / (now - this.#times[0]);
    this.frame = next;
    this.update();
  }

  #fetch() {
    const coming = [...this.#coming(this.speed ? AHEAD.playing : AHEAD.stopped)];
    const behind = Array.from({length: BEHIND}, (_, n) => this.frame - (n + 1) * this.#direction);
    const near = [this.frame, ...coming.slice(0, DECODED_AHEAD), ...behind.filter(frame => frame >= 0 && frame < this.frames)];
    const hasRested = !this.speed && performance.now() - this.resting.since >= this.settle;
    const views = [this.view(this.frame, false), ...hasRested ? [this.view(this.frame, true)] : []];
    // A preview takes the server a while, so a stopped player asks for none but the one in view.
    const isWanted = view => this.speed || !view.regions;
    const nearViews = [...views, ...near.slice(1).map(frame => this.view(frame, false)).filter(isWanted)];
    const kept = new Set([this.shown]);
    for (const view of nearViews) kept.add(this.#entry(view, views.includes(view) ? 5 : this.speed ? 3 : 2));
    for (const entry of kept) if (entry?.blobs && !this.#decoded.has(entry)) this.#decode(entry);
    for (const entry of this.#decoded) if (!kept.has(entry)) this.#release(entry);
    for (const frame of coming) {
      const room = this.speed ? 3 : 1;
      if (this.#requests >= room) break;
      const view = this.view(frame, false);
      if (isWanted(view)) this.#entry(view, room);
    }
  }

  // A frame's entry, which is requested if fewer than `room` requests are under way.
  #entry(view, room) {
    const key = JSON.stringify(view), known = this.#cache.get(key);
    if ((known && !(known.failed + RETRY < performance.now())) || this.#requests >= room) return known;
    const entry = {frame: view.frame, exact: !view.side};
    this.#cache.set(key, entry);
    this.#requests++;
    askFrame(this.reel, view).then(loaded => {
      this.#bytes += Object.assign(entry, loaded).size;
      for (const [old, {size}] of this.#cache) {
        if (this.#bytes <= MOST_BYTES) break;
        if (size && this.#cache.delete(old)) this.#bytes -= size;
      }
    }, error => Object.assign(entry, {error: error.message, failed: performance.now()})).finally(() => {
      this.#requests--;
      this.update();
    });
    return entry;
  }

  async #decode(entry) {
    this.#decoded.add(entry);
    const decoding = Object.entries(entry.blobs).map(async ([name, blob]) => [name, await createImageBitmap(blob)]);
    const pictures = Object.fromEntries(await Promise.all(decoding));
    entry.pictures ??= pictures;
    if (!this.#decoded.has(entry)) this.#release(entry);
    else if (entry.frame === this.frame) this.update();
  }

  #release(entry) {
    for (const picture of Object.values(entry.pictures ?? {})) picture.close();
    entry.pictures = null;
    this.#decoded.delete(entry);
  }
}
