// One reel's page: the viewer, its player and its keys, kept in step with the reel's state.
import {ask} from "./api.js";
import {Draft} from "./draft.js";
import {Panels} from "./panels.js";
import {Player} from "./player.js";
import {showSignOff} from "./signoff.js";
import {Timeline} from "./timeline.js";
import {Tools} from "./tools.js";
import {badge, count, date, joined} from "./words.js";

const POLL = 1500, FASTEST = 8;
const PROXY = 0.7;  // The least share of the screen's pixels that a moving picture has.
const TOOL_KEYS = {v: "view", x: "reject", r: "repair", p: "protect", a: "picture", n: "neutral"};

export class ReelPage {
  loops = true;
  marks = {};

  constructor(name, frame) {
    Object.assign(this, {name, first: /^\d+$/.test(frame) ? Number(frame) : null});
    $("#name").textContent = document.title = name;
    for (const part of ["#state", "#facts", "#sign-off", "#queue"]) $(part).replaceChildren();
    this.showNoFrames("");
    document.onkeydown = event => this.press(event);
    $("#refresh").onclick = () => this.load();
    $("#help").onclick = () => $("#key-list").showModal();
    this.poll();
  }

  close() {
    this.closed = true;
    clearTimeout(this.timer);
    document.onkeydown = null;
    this.dismantle();
  }

  dismantle() {
    this.player?.close();
    this.viewer?.observer.disconnect();
    this.timeline?.observer.disconnect();
  }

  showNoFrames(why) {
    for (const part of ["#viewer", "#deck", "#tools", "#tabs", "#shot", "#changes"]) $(part).style.visibility = why === null ? "" : "hidden";
    Object.assign($("#lost"), {textContent: why, hidden: !why});
  }

  // A run is followed to its end. Any other change is only announced: it must not slip in under
  // a reviewer who is about to approve.
  async poll() {
    clearTimeout(this.timer);
    try {
      const now = this.reel && await ask("state", this.name), wasBusy = this.now?.busy;
      if (this.closed) return;
      const follows = this.following || ["running", "waiting"].includes(this.reel?.state);
      if (!now || (follows && (now.revision !== this.reel.revision || now.busy !== wasBusy))) await this.load();
      else this.now = now;
      this.following &&= this.now.busy;
      this.describe();
    } catch (error) {
      if (!this.reel && !this.closed) this.showNoFrames(error.message);
    }
    clearTimeout(this.timer);
    if (!this.closed) this.timer = setTimeout(() => this.poll(), POLL);
  }

  follow() {
    this.following = true;
    this.poll();
  }

  get isStale() {
    return this.now.revision !== this.reel.revision;
  }

  async load() {
    const reel = await ask("reel", this.name);
    if (this.closed) return;
    const frame = this.player?.frame ?? this.first, {mode, wipe, showsMarks, zoom, centre} = this.viewer ?? {};
    const view = this.viewer ? {mode, wipe, showsMarks, zoom, centre} : {};
    this.dismantle();
    Object.assign(this, {reel, now: reel, footage: reel.footage, player: null});
    this.showNoFrames(reel.footage ? null : "This reel has no frames to show yet.");
    if (reel.footage) this.assemble(frame, view);
    this.describe();
  }

  assemble(frame, view) {
    const {footage} = this, earlier = footage.layers.slice(0, -1);
    $("#compare").replaceChildren(...earlier.map(layer => new Option(`Compare with ${layer}`, layer)));
    $("#compare").hidden = earlier.length < 2;
    this.before = $("#compare").value;
    const draft = this.draft = new Draft(this.name, footage.regions);
    const viewer = this.viewer = Object.assign(new Viewer($("#viewer"), footage.geometry), view);
    const player = this.player = new Player(this.name, footage, (number, exact) =>
      ({seen: this.reel.revision, frame: number, side: exact ? null : this.side, before: this.before, ...draft.at(number)}));
    player.frame = clamp(frame ?? 0, 0, footage.frames - 1);
    this.tools = new Tools(this);
    this.timeline = new Timeline(this);
    this.panels = new Panels(this);
    player.onshow = shown => this.show(shown);
    player.onchange = () => this.report();
    viewer.onview = () => this.viewChanged();
    draft.onchange = () => {
      this.panels.listChanges();
      this.panels.describeShot(true);
      this.timeline.draw(true);
      viewer.draw();
      player.update();
      this.describe();
    };
    this.wire();
    this.viewChanged();
    draft.onchange();
    if (frame === null && footage.queue[0]?.kind === "failed") this.panels.check(0);
  }

  wire() {
    const {viewer, player} = this;
    for (const button of $("#modes").children) button.onclick = () => viewer.set({mode: button.value});
    for (const button of $("#zooms").children) button.onclick = () => viewer.set({zoom: Number(button.value) || null});
    $("#marks").onclick = () => viewer.set({showsMarks: !viewer.showsMarks});
    $("#compare").onchange = () => { this.before = $("#compare").value; player.update(); };
    $("#viewer").onwheel = event => { event.preventDefault(); viewer.zoomAt(event, 2 ** clamp(-event.deltaY / 300, -1, 1)); };
    $("#play").onclick = () => this.play(player.speed ? 0 : 1);
    $("#loop").onclick = () => { this.loops = !this.loops; this.play(player.speed); };
    $("#back").onclick = () => this.seek(player.frame - 1);
    $("#forward").onclick = () => this.seek(player.frame + 1);
    $("#previous-shot").onclick = () => this.seek(this.shotAt(Math.max(player.frame - 1, 0)).start);
    $("#next-shot").onclick = () => this.seek(this.shot.stop);
    $("#frame").onchange = async ({target}) => {
      target.blur();
      this.seek(await ask("find", this.name, {seen: this.reel.revision, typed: target.value}).finally(() => this.report()));
    };
  }

  shotAt(frame) {
    const {cuts, frames} = this.footage, number = cuts.findLastIndex(start => start <= frame);
    return {number, start: cuts[number], stop: cuts[number + 1] ?? frames};
  }

  get shot() {
    return this.shotAt(this.player.frame);
  }

  get marked() {
    const {first, last} = this.marks;
    return first <= last ? {start: first, stop: last + 1} : null;
  }

  mark(marks) {
    this.marks = marks;
    this.tools.choose(this.tools.tool);
  }

  isCut(frame) {
    return this.footage.cuts.includes(frame) !== this.draft.of("cut").some(edit => edit.frame === frame);
  }

  toggleCut() {
    const {frame} = this.player, edit = this.draft.of("cut").find(each => each.frame === frame);
    if (edit) this.draft.remove(edit);
    else if (frame && this.reel.canAct) this.draft.add({kind: "cut", frame, added: !this.isCut(frame)});
  }

  seek(frame) {
    if (this.player.speed) this.player.play(0);
    this.player.seek(frame);
  }

  play(speed) {
    this.player.range = this.loops ? this.marked ?? this.shot : null;
    this.player.play(clamp(speed, -FASTEST, FASTEST));
    this.viewer.draw();
  }

  viewChanged() {
    const {viewer, footage: {geometry: {width, height}}} = this;
    this.side = Math.max(Math.max(width, height) >> clamp(Math.floor(-Math.log2(PROXY * viewer.scale)), 0, 4), 16);
    for (const button of $("#modes").children) button.ariaPressed = button.value === viewer.mode;
    for (const button of $("#zooms").children) button.ariaPressed = (Number(button.value) || null) === viewer.zoom;
    $("#marks").ariaPressed = viewer.showsMarks;
    this.player.update();
  }

  show({frame, facts, pictures, error}) {
    const isPreview = this.draft.at(frame).regions, {layers} = this.footage;
    const names = [this.before, isPreview ? "preview" : layers.length > 1 ? "result" : layers[0]];
    this.viewer.show({...pictures, names, alignment: facts?.beforeMoves ? facts.transform : undefined});
    const trouble = $("#offline").hidden ? error ?? facts.lost.join(" ") : "";
    Object.assign($("#lost"), {textContent: trouble, hidden: !trouble});
    $("#timecode").value = facts?.timecode ?? "";
  }

  report() {
    const {player, footage} = this, {speed, shown, frame} = player, isShown = player.isCurrent;
    if (document.activeElement !== $("#frame")) $("#frame").value = frame;
    $("#play").classList.toggle("playing", speed !== 0);
    $("#play").ariaLabel = speed ? "Stop" : "Play";
    $("#loop").ariaPressed = this.loops;
    Object.assign($("#viewer").dataset, {frame: isShown ? frame : "", exact: isShown && shown.exact});
    const rate = player.rateShown ? `${player.rateShown.toFixed(1)} fps` : "playing";
    $("#reading").textContent = player.buffering ? "Loading frames…"
      : speed ? joined(rate, Math.abs(speed) > 1 && `${Math.abs(speed)}×`)
      : !isShown ? this.draft.at(frame).regions ? "Previewing…" : "Loading…"
      : joined(shown.facts && `${count(shown.facts.repaired, "pixel")} repaired`, shown.exact ? "true pixels" : "proxy");
    this.timeline.draw();
    this.panels.describeShot();
    clearTimeout(this.addressTimer);
    const address = `#${new URLSearchParams({reel: this.name, frame: Math.min(frame, footage.frames - 1)})}`;
    this.addressTimer = setTimeout(() => this.closed || history.replaceState(null, "", address), 300);
  }

  describe() {
    const {reel, footage, now} = this;
    if (this.closed) return;
    Object.assign($("#state"), badge(now.busy ? "running" : reel.state));
    $("#facts").textContent = $("#facts").title = joined(
      reel.state === "archived" && `version ${reel.version}`, date(reel.since),
      footage && `${footage.coding}, ${Number(footage.rate.toFixed(3))} fps`,
      footage?.fromPackage && (footage.layers.length > 1 ? "from its package" : "from its package, without the scan"));
    $("#stale").hidden = !this.isStale;
    showSignOff(this);
  }

  press(event) {
    const {player, viewer, panels, draft} = this, key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
    const isTyping = event.target.matches("input, textarea, select") || $("dialog[open]");
    if (!player || isTyping || event.altKey) return;
    if (event.ctrlKey || event.metaKey) return key === "z" && !event.shiftKey ? draft.undo() : undefined;
    // Space works a button that the keyboard has reached, and otherwise plays.
    if (key === " " && event.target.matches("summary, button:focus-visible") && this.tabbed) return;
    this.tabbed = key === "Tab" || (this.tabbed && key === "Shift");
    const step = event.shiftKey ? 10 : 1, click = selector => () => $(selector).click();
    const act = {
      " ": click("#play"),
      j: () => this.play(player.speed < 0 ? 2 * player.speed : -1),
      k: () => this.play(0),
      l: () => this.play(player.speed > 0 ? 2 * player.speed : 1),
      ArrowLeft: () => this.seek(player.frame - step),
      ArrowRight: () => this.seek(player.frame + step),
      ArrowUp: click("#previous-shot"),
      ArrowDown: click("#next-shot"),
      Home: () => this.seek(0),
      End: () => this.seek(Infinity),
      "[": () => panels.check((panels.place ?? 1) - 1),
      "]": () => panels.check((panels.place ?? -1) + 1),
      i: () => this.mark({last: this.shot.stop - 1, ...this.marks, first: player.frame}),
      o: () => this.mark({first: this.shot.start, ...this.marks, last: player.frame}),
      Escape: () => { this.tools.tool = "view"; this.mark({}); },
      m: click("#marks"),
      z: () => viewer.set({zoom: viewer.zoom ? null : 1}),
      c: () => this.toggleCut(),
      "?": click("#help"),
    }[key] ?? (key in TOOL_KEYS ? () => this.tools.choose(TOOL_KEYS[key]) : /^[1-5]$/.test(key) && click(`#modes :nth-child(${key})`));
    if (!act) return;
    event.preventDefault();
    act();
  }
}
