// Every reel, with what needs a person first. A row's picture and figures come as it scrolls in.
import {ask, askFrame} from "./api.js";
import {badge, count, date, joined} from "./words.js";

const GROUPS = {
  "Needs a person": ["held", "review", "refused", "unfinished"],
  "Under way": ["running", "waiting"],
  "Archived": ["archived"],
};
const REFRESH = 10_000;

export class Morning {
  rows = new Map();
  wanted = new Set();

  constructor() {
    document.title = "oldfilm review";
    this.observer = new IntersectionObserver(entries => {
      for (const {target, isIntersecting} of entries) this.wanted[isIntersecting ? "add" : "delete"](target);
      this.describe();
    });
    $("#filter").oninput = () => this.list();
    this.timer = setInterval(() => this.load(), REFRESH);
    this.load();
  }

  close() {
    clearInterval(this.timer);
    this.observer.disconnect();
    this.wanted.clear();
    this.closed = true;
  }

  async load() {
    const {work, reels} = await ask("reels"), keys = reels.map(reel => JSON.stringify(reel));
    if (this.closed || (this.listed && keys.join() === [...this.rows.keys()].join())) return;
    $("#work").textContent = work;
    this.rows = new Map(keys.map((key, n) => [key, this.rows.get(key) ?? this.row(reels[n])]));
    this.list();
  }

  row(reel) {
    const row = make("a", {className: "reel", href: `#${new URLSearchParams({reel: reel.name})}`, reel},
      make("canvas", {width: 0, height: 0}),
      make("div", {}, make("b", {title: reel.name}, reel.name), make("small", {}, date(reel.since))),
      make("span", badge(reel.state)), make("p", {title: reel.reason}, reel.reason), make("div", {}));
    this.observer.observe(row);
    return row;
  }

  list() {
    const sought = $("#filter").value.trim().toLowerCase();
    const rows = [...this.rows.values()].filter(({reel}) => reel.name.toLowerCase().includes(sought));
    const groups = Object.entries(GROUPS).map(([title, states]) => {
      const own = rows.filter(({reel}) => states.includes(reel.state));
      return own.length > 0 && make("section", {}, make("h3", {}, `${title} · ${own.length.toLocaleString("en")}`), ...own);
    }).filter(Boolean);
    const none = sought ? "No reel has that name." : "This work folder has no reels yet. Start the app with the --work that your runs use.";
    $("#groups").replaceChildren(...groups.length ? groups : [make("p", {className: "quiet"}, none)]);
    this.listed = true;
  }

  // One row at a time, so that a reel that is opened meanwhile does not wait behind them all.
  async describe() {
    if (this.describing) return;
    this.describing = true;
    for (const row of this.wanted) {
      this.wanted.delete(row);
      this.observer.unobserve(row);
      await this.fill(row).catch(error => row.lastChild.title = error.message);
    }
    this.describing = false;
  }

  async fill(row) {
    const {name} = row.reel, {frames, shots, repaired, change, corrections, geometry, revision} = await ask("summary", name);
    if (!frames) return;
    row.lastChild.replaceChildren(
      repaired ? `${percent(repaired)} of pixels repaired` : "nothing repaired",
      make("small", {}, joined(`mean change ${percent(change)}`, corrections && count(corrections, "correction"))),
      make("small", {}, `${count(frames, "frame")}, ${count(shots, "shot")}`));
    const {blobs} = await askFrame(name, {seen: revision, frame: frames >> 1, side: 160, before: ""});
    const viewer = new Viewer(row.firstChild, geometry);
    row.firstChild.onpointerdown = null;
    if (blobs.after) viewer.show({after: await createImageBitmap(blobs.after)});
  }
}
