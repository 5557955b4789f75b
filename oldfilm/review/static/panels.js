// The side panels: the frames to check, this shot's settings, and the changes.
import {ask, toast} from "./api.js";
import {ACTIONS, described} from "./draft.js";
import {frames, joined} from "./words.js";

const KINDS = {failed: "Failed a check", largest: "Largest repairs", uncertain: "Least certain", left: "Damage that was left"};
const MOST_LISTED = 300;

const quiet = text => make("p", {className: "quiet"}, text);
const button = (text, onclick, more) => make("button", {onclick, ...more}, text);
const entry = (title, detail, onclick, action) =>
  make("div", {className: "entry"}, make("button", {onclick}, title, make("span", {}, detail)), action);

export class Panels {
  constructor(page) {
    this.page = page;
    for (const tab of $("#tabs").children) tab.onclick = () => this.open(tab.value);
    this.open($("#tabs [aria-pressed=true]")?.value ?? "queue");
    this.listQueue();
  }

  open(name) {
    for (const tab of $("#tabs").children) $(`#${tab.value}`).hidden = (tab.ariaPressed = tab.value === name) === false;
    this.describeShot(true);
  }

  listQueue() {
    const {queue} = this.page.footage;
    this.entries = queue.map((each, n) => entry(joined(each.timecode, `frame ${each.frame}`), each.reason, () => this.check(n)));
    const groups = Object.entries(KINDS).map(([kind, title]) => {
      const own = this.entries.filter((_, n) => queue[n].kind === kind);
      return own.length > 0 && make("details", {open: true}, make("summary", {}, make("h3", {}, `${title} · ${own.length}`)), ...own);
    }).filter(Boolean);
    $("#queue").replaceChildren(...groups.length ? groups : [quiet("Nothing was repaired or suspected, so no frame stands out.")]);
  }

  // Go to a frame of the queue.
  check(place) {
    const {footage: {queue}, tools, viewer, player} = this.page;
    if (!queue.length) return;
    const chosen = queue[this.place = clamp(place, 0, queue.length - 1)], element = this.entries[this.place];
    for (const other of this.entries) other.ariaCurrent = other === element;
    element.classList.add("seen");
    element.parentElement.open = true;
    element.scrollIntoView({block: "nearest"});
    tools.spot = chosen.place && chosen;
    this.page.seek(chosen.frame);
    viewer.set(tools.spot && player.shown?.facts ? {centre: tools.spotIn(player.shown.facts)} : {});
  }

  async describeShot(anew = false) {
    const {page} = this, {shot, reel, draft} = page;
    if ($("#shot").hidden) return;
    if (this.cut) this.labelCut();
    if (!anew && shot.start === this.start) return;
    this.start = shot.start;
    const {notes, values} = await ask("shot", page.name, {seen: reel.revision, frame: shot.start});
    if (shot.start !== this.start || page.panels !== this) return;
    const field = ([name, {about, choices, least, most}]) => {
      const isOwn = edit => edit.kind === "setting" && edit.name === name && edit.start === shot.start;
      const input = choices ? make("select", {}, ...choices.map(choice => new Option(choice))) : make("input", {type: "number", step: "any", required: true, min: least ?? "", max: most ?? ""});
      input.value = draft.edits.findLast(isOwn)?.value ?? values[name];
      input.disabled = !reel.canAct;
      input.onchange = () => {
        if (!input.reportValidity()) return;
        if (input.value === String(values[name])) draft.remove(draft.edits.find(isOwn));
        else draft.add({kind: "setting", start: shot.start, stop: shot.stop, name, value: input.value}, isOwn);
      };
      return make("label", {title: about}, name[0].toUpperCase() + name.slice(1).replaceAll("_", " "), input);
    };
    const disabled = !reel.canAct, file = make("input", {type: "file", hidden: true, onchange: () => this.bringIn(file)});
    this.cut = button("", () => page.toggleCut(), {id: "cut", title: "C"});
    this.labelCut();
    $("#shot").replaceChildren(
      make("h3", {}, `Shot ${shot.number} · ${frames(shot)}`), ...notes.map(quiet),
      ...Object.entries(page.footage.settings).map(field), quiet("Settings show after the next run."),
      make("h3", {}, "Cut"), make("div", {className: "row"}, this.cut),
      make("h3", {}, "Retouch this frame elsewhere"),
      make("div", {className: "row"}, button("Save frame", () => this.save()), button("Bring it back…", () => file.click(), {disabled}), file),
      make("h3", {}, "Picture area of the reel"),
      make("div", {className: "row"}, ...Object.entries({auto: "Find it", whole: "Whole frame"}).map(([box, text]) =>
        button(text, () => draft.add({kind: "picture", box, frame: page.player.frame}, old => old.kind === "picture"), {disabled}))));
  }

  labelCut() {
    const {player: {frame}, reel} = this.page;
    this.cut.textContent = this.page.isCut(frame) ? `Remove the cut before frame ${frame}` : `Start a shot at frame ${frame}`;
    this.cut.disabled = !frame || !reel.canAct;
  }

  async save() {
    const {name, reel, player: {frame}} = this.page;
    const href = URL.createObjectURL(new Blob([await ask("export", name, {seen: reel.revision, frame})]));
    make("a", {href, download: `${name}.${frame}.png`}).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }

  async bringIn(input) {
    const {name, draft, player: {frame}} = this.page, [file] = input.files;
    const sending = ask("upload", name, new Blob([file.name.replaceAll("\n", " "), "\n", file]));
    const upload = await sending.finally(() => input.value = "");
    draft.add({kind: "region", title: ACTIONS.replace, region: {start: frame, stop: frame + 1, action: "replace", upload}});
    toast(`Frame ${frame} takes what was painted in ${file.name}.`);
  }

  listChanges() {
    const {page} = this, {draft, reel, footage: {regions}} = page, {withdrawn} = draft.corrections;
    const unsent = draft.edits.map(edit => {
      const [title, detail, frame] = described(edit);
      return entry(title, detail, () => page.seek(frame), button("Undo", () => draft.remove(edit), {className: "plain"}));
    });
    // Of very many, those nearest to this frame.
    const away = n => Math.abs(regions[n].start - page.player.frame);
    const listed = [...regions.keys()].sort((a, b) => away(a) - away(b)).slice(0, MOST_LISTED).sort((a, b) => a - b);
    const saved = listed.map(n => {
      const region = regions[n], isWithdrawn = withdrawn.includes(n);
      const takeBack = button("Take back", () => draft.add({kind: "withdraw", region}), {className: "plain", disabled: isWithdrawn || !reel.canAct});
      const element = entry(ACTIONS[region.action], joined(frames(region), region.by), () => page.seek(region.start), takeBack);
      element.classList.toggle("struck", isWithdrawn);
      return element;
    });
    $("#count").textContent = unsent.length || "";
    $("#changes").replaceChildren(
      make("h3", {}, "Not yet applied"), ...unsent.length ? unsent : [quiet("None. Choose a tool on the left, or change a shot's settings.")],
      ...saved.length ? [make("h3", {}, `In the reel · ${regions.length}`), ...saved] : [],
      ...reel.decisions.length ? [make("h3", {}, "On record"), ...reel.decisions.map(quiet)] : []);
  }
}
