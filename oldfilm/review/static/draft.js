// A restorer's changes that are not yet sent. The browser keeps them, so a reload loses none.
import {frames} from "./words.js";

const REPEATS = 3;  // How far a correction can reach in a video transfer.
export const ACTIONS = {keep: "Repairs withheld", repair: "Repair", replace: "Retouched frame"};

export class Draft {
  onchange = () => {};

  constructor(reel, saved) {
    Object.assign(this, {key: `draft ${reel}`, saved});
    this.edits = JSON.parse(localStorage.getItem(this.key) ?? "[]");
    // Another reviewer may have moved or removed a region that is to be taken back.
    this.edits = this.edits.filter(edit => edit.kind !== "withdraw" || this.#place(edit) >= 0);
  }

  #place({region}) {
    return this.saved.findIndex(each => JSON.stringify(each) === JSON.stringify(region));
  }

  #set(edits) {
    this.edits = edits;
    this.#corrections = null;
    if (edits.length) localStorage.setItem(this.key, JSON.stringify(edits));
    else localStorage.removeItem(this.key);
    this.onchange();
  }

  add(edit, replaces = () => false) { this.#set([...this.edits.filter(old => !replaces(old)), edit]); }
  remove(edit) { this.#set(this.edits.filter(each => each !== edit)); }
  undo() { this.#set(this.edits.slice(0, -1)); }
  clear() { this.#set([]); }
  of(kind) { return this.edits.filter(edit => edit.kind === kind); }

  #corrections = null;

  get corrections() {
    return this.#corrections ??= {
      regions: this.of("region").map(edit => edit.region),
      withdrawn: this.of("withdraw").map(edit => this.#place(edit)),
    };
  }

  // What a frame's preview must be told, or nothing if no change bears on it.
  at(frame) {
    const isNear = ({start, stop}) => start - REPEATS <= frame && frame < stop + REPEATS;
    const {regions, withdrawn} = this.corrections;
    return regions.some(isNear) || withdrawn.some(n => isNear(this.saved[n])) ? this.corrections : {};
  }

  get decision() {
    const cuts = added => this.of("cut").filter(edit => edit.added === added).map(edit => edit.frame);
    return {
      ...this.corrections,
      add_cuts: cuts(true),
      remove_cuts: cuts(false),
      picture: this.of("picture").at(-1)?.box,
      neutral_points: this.of("neutral").map(({frame, x, y}) => ({frame, x, y})),
      shots: this.of("setting").map(({start, stop, name, value}) => ({start, stop, settings: {[name]: value}})),
    };
  }
}

// An edit's title, its detail, and the frame that shows it.
export function described(edit) {
  const {region, frame} = edit;
  switch (edit.kind) {
    case "region": return [edit.title, frames(region), region.start];
    case "withdraw": return [`Take back: ${ACTIONS[region.action].toLowerCase()}`, frames(region), region.start];
    case "cut": return [edit.added ? "New cut" : "Cut removed", `before frame ${frame}`, frame];
    case "picture": return ["Picture area", `${edit.box}, for the whole reel`, frame];
    case "neutral": return ["Neutral point", `${edit.x}, ${edit.y} in frame ${frame}`, frame];
    case "setting": return [`${edit.name.replaceAll("_", " ")}: ${edit.value}`, frames(edit), edit.start];
  }
}
