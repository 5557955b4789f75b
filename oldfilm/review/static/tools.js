// Drawing on the frame. What is drawn on the result is recorded in the scan's pixels.
import {ask, toast} from "./api.js";

const INKS = {keep: "#7cc0ff", repair: "#7fd18b", replace: "#d6a6ff", area: "#f0c36a"};
const MOST_CORNERS = 1000;
const TOOLS = {
  view: {},
  reject: {hint: "Click a red repair to reject it", reach: "frame"},
  repair: {hint: "Draw round a mark, or drag a box with Shift, to repair it", reach: "frame"},
  protect: {hint: "Drag a box, or draw with Shift, to withhold all repairs there", reach: "shot"},
  picture: {hint: "Drag a box round the picture. Nothing outside it is treated, in the whole reel"},
  neutral: {hint: "Click something that should be grey or white. The next run shows its effect"},
};

const cornersOf = ([x, y, width, height]) => [[x, y], [x + width, y], [x + width, y + height], [x, y + height]];

export class Tools {
  sketch = null;
  spot = null;  // A place in the queue's frame that is to be pointed out.

  constructor(page) {
    this.page = page;
    page.viewer.overlay = (pen, matrix) => this.draw(pen, matrix);
    page.viewer.ontool = event => this.tool !== "view" && this.press(event);
    for (const button of $("#tools").children) {
      const isFit = button.value !== "neutral" || page.footage.canPickNeutral;
      button.disabled = button.value !== "view" && !(page.reel.canAct && isFit);
      button.onclick = () => this.choose(button.value);
    }
    this.choose("view");
  }

  choose(tool) {
    if ($(`#tools [value=${tool}]`).disabled) return;
    const {hint, reach} = TOOLS[this.tool = tool];
    for (const button of $("#tools").children) button.ariaPressed = button.value === tool;
    $("#viewer").classList.toggle("drawing", tool !== "view");
    $("#hint").hidden = !hint;
    $("#hint span").textContent = hint;
    $("#hint label").hidden = !reach;
    $("#reach").value = this.page.marked ? "marked" : reach;
    this.page.viewer.set(tool === "reject" ? {showsMarks: true} : {});
  }

  get toResult() {
    return new DOMMatrix(this.page.player.shown?.facts?.transform);
  }

  toScan([x, y]) {
    const point = this.toResult.inverse().transformPoint({x, y});
    return [point.x, point.y];
  }

  // The frames that a new region covers.
  reach(frame) {
    const one = {start: frame, stop: frame + 1};
    return {frame: one, shot: this.page.shotAt(frame), marked: this.page.marked}[$("#reach").value] ?? one;
  }

  addRegion(title, action, frame, shape) {
    const {start, stop} = this.reach(frame);
    this.page.draft.add({kind: "region", title, region: {start, stop, action, ...shape}});
  }

  press(first) {
    const {viewer, player, draft, footage: {geometry: {width, height}}} = this.page, {tool} = this;
    const frame = player.shown?.frame ?? player.frame, limits = [width, height];
    player.play(0);
    player.seek(frame);
    // Alone, the scan is shown where it lay, before any stabilising.
    const isScan = viewer.shownMode === "before" && player.shown?.facts?.beforeMoves;
    const at = event => (point => isScan ? point : this.toScan(point))(viewer.point(event, first))
      .map((value, n) => clamp(value, 0, limits[n]));
    if (tool === "reject") return {end: () => this.reject(frame, viewer.point(first))};
    if (tool === "neutral") {
      const [x, y] = at(first).map((value, n) => Math.min(Math.floor(value), limits[n] - 1));
      return {end: () => draft.add({kind: "neutral", frame, x, y})};
    }
    const isBox = tool === "picture" || (tool === "protect") !== first.shiftKey, points = [at(first)];
    const bounds = () => {
      const ends = isBox ? [points[0], points.at(-1)] : points;
      const [[left, right], [top, bottom]] = [0, 1].map(n => [Math.min, Math.max].map(end => Math.round(end(...ends.map(point => point[n])))));
      return [left, top, right - left, bottom - top];
    };
    const action = {repair: "repair", protect: "keep", picture: "area"}[tool];
    return {
      move: event => {
        points.push(at(event));
        this.sketch = {action, polygon: isBox ? cornersOf(bounds()) : points};
        viewer.draw();
      },
      end: () => {
        const box = bounds(), stride = Math.ceil(points.length / MOST_CORNERS);
        this.sketch = null;
        viewer.draw();
        if (Math.min(box[2], box[3]) < 2 || points.length < (isBox ? 2 : 3)) return toast("Drag to enclose an area.");
        if (tool === "picture") return draft.add({kind: "picture", box, frame}, old => old.kind === "picture");
        const polygon = points.filter((_, n) => n % stride === 0).map(point => point.map(Math.floor));
        this.addRegion(tool === "repair" ? "Repair" : "Protected area", action, frame, isBox ? {box} : {polygon});
      },
    };
  }

  async reject(frame, point) {
    const {viewer, name, reel} = this.page, [x, y] = point.map(Math.floor);
    const reach = clamp(Math.ceil(14 * devicePixelRatio / viewer.scale), 2, 1000);
    const outline = await ask("repair", name, {seen: reel.revision, frame, x, y, reach});
    if (!outline.length) return toast("There is no repair there.");
    this.addRegion("Repair rejected", "keep", frame, {polygon: outline.map(corner => this.toScan(corner).map(Math.round))});
  }

  draw(pen, matrix) {
    const {player, draft, viewer, footage: {regions, geometry: {width, height}}} = this.page;
    const {frame, facts} = player.shown ?? {}, unit = devicePixelRatio;
    if (!facts || player.speed) return;
    const fromScan = viewer.shownMode === "before" && facts.beforeMoves ? matrix : matrix.multiply(this.toResult);
    const stroke = (ink, dashes = []) => {
      pen.setLineDash(dashes.map(length => length * unit));
      for (const [style, weight] of [["#0008", 3], [ink, 1.25]]) Object.assign(pen, {strokeStyle: style, lineWidth: weight * unit}).stroke();
    };
    const outline = ({action, box, polygon}, dashes, through = fromScan) => {
      pen.beginPath();
      for (const [x, y] of polygon ?? (box ? cornersOf(box) : [])) {
        const point = through.transformPoint({x, y});
        pen.lineTo(point.x, point.y);
      }
      pen.closePath();
      stroke(INKS[action], dashes);
    };
    const ring = (x, y, radius, through) => {
      const point = through.transformPoint({x, y});
      pen.beginPath();
      pen.arc(point.x, point.y, radius * unit, 0, 2 * Math.PI);
      stroke(INKS.area);
    };
    const isHere = ({start, stop}) => start <= frame && frame < stop, {withdrawn, regions: drawn} = draft.corrections;
    // In the plain view nothing is drawn over a correction, so that its edge can be judged.
    if (this.tool !== "view" || viewer.showsMarks) {
      regions.forEach((region, n) => isHere(region) && !withdrawn.includes(n) && outline(region));
      for (const region of drawn.filter(isHere)) outline(region, [5, 3]);
    }
    const asked = draft.of("picture").at(-1)?.box, box = Array.isArray(asked) ? asked : facts.treated;
    if (box[2] < width || box[3] < height) outline({action: "area", box}, [2, 4], matrix);
    for (const {x, y} of draft.of("neutral").filter(edit => edit.frame === frame)) ring(x, y, 6, fromScan);
    if (this.spot?.frame === frame) ring(...this.spotIn(facts), 34, matrix);
    if (this.sketch) outline(this.sketch);
  }

  spotIn({treated: [left, top, width, height]}) {
    return [left + this.spot.place[0] * width, top + this.spot.place[1] * height];
  }
}
