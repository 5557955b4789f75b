"use strict";
// The report's own script: which frame is shown, and what is said about it.
const {divided, geometry, plots, cards} = JSON.parse($("#data").textContent);
const cardOf = new Map(cards.flatMap(card => card.views.map(view => [view, card])));
const ranking = [...cardOf.keys()].sort((a, b) => a.rank - b.rank);
const GALLERY_PAGE = 14, NEARBY = 15;
const viewer = new Viewer($("#picture"), {...geometry, orientation: [1, 0, 0, 1]});
const aspect = geometry.pixelAspect * geometry.width / geometry.height;
let card, view, comparisons = 0;

function mark(element, mask) {
  element.hidden = !mask;
  if (mask) element.src = mask;
  return element;
}

function place(element, box) {
  element.hidden = !box;
  box?.forEach((share, n) => element.style[["left", "top", "width", "height"][n]] = `${100 * share}%`);
  return element;
}

// A line that wraps only at its spaces: a browser would also break a flag after its hyphens.
const wholeWords = line => line.split(/( )/).map(word => word === " " ? word : make("b", {}, word));

function panel(selector, wanted, fill) {
  $(selector).hidden = !wanted;
  if (wanted) fill(part => $(`${selector} ${part}`));
}

function span() {
  if ($("#span").value === "reel") return [0, geometry.frames];
  const at = cards.indexOf(card), reach = $("#span").value === "near" ? NEARBY : 0;
  return [cards[Math.max(at - reach, 0)].start, cards[Math.min(at + reach, cards.length - 1)].stop];
}

function draw() {
  drawTimeline($("#timeline"), span(), cards, card, geometry.gaps);
  for (const plot of plots) drawPlot(plot.canvas, span(), plot, card);
  panel("#spectra", view.spectra?.length, part => drawSpectra(part("canvas"), view.spectra));
}

async function loaded(src) {
  if (!src) return null;
  const picture = Object.assign(new Image(), {src});
  await picture.decode();
  return picture;
}

async function compare() {
  const stage = Number($("#stage").value), last = view.layers.length - 1, turn = ++comparisons;
  const pair = stage ? [stage - 1, stage] : [last > 0 ? 0 : -1, last], names = pair.map(n => view.layers[n]);
  $("#wipe").hidden = last < 0;
  $("#mode-choice").hidden = last < 1;
  $("#wiper").hidden = last < 1 || $("#mode").value !== "wipe";
  const [before, after, marks] = await Promise.all([...pair.map(n => view.pictures[n]), view.marks].map(loaded));
  if (turn !== comparisons) return;
  viewer.show({before, after, marks, names});
  viewer.set({mode: $("#mode").value, showsMarks: $("#show-marks").checked});
  $("#picture").ariaLabel = `Frame ${view.frame}: ${names.filter(Boolean).join(" and ")}`;
  $("#preview").textContent = after?.width < geometry.width ? `Preview: ${after.width} of ${geometry.width} pixels across` : "";
}

function describeShot() {
  const frames = card.stop - card.start > 1 ? `frames ${card.start}–${card.stop - 1}` : `frame ${card.start}`;
  const title = `${divided ? `Shot ${card.number}` : "The scan"}: ${frames}${card.when && `, from ${card.when}`}`;
  $("#shot-title").textContent = $("#timeline").ariaValueText = title;
  $("#go").value = $("#timeline").ariaValueNow = card.number;
  $("#previous").disabled = card === cards[0];
  $("#next").disabled = card === cards.at(-1);
  $("#treatment").textContent = `${card.treatment}.`;
  $("#shot-problems").replaceChildren(...card.problems.map(text => make("li", {}, text)));
  $("#shot-commands").replaceChildren(...card.commands.map(({purpose, line}) =>
    make("div", {className: "command"}, make("span", {}, purpose), make("code", {}, ...wholeWords(line)), make("button", {}, "Copy"))));
  $("#shot-frames").hidden = card.views.length < 2;
  $("#shot-frames").replaceChildren("Frames of this shot", ...card.views.toSorted((a, b) => a.frame - b.frame).map(other =>
    make("button", {view: other, onclick: () => show(other)}, other.frame)));
}

function describeFrame() {
  const {layers, repaired} = view, stage = $("#stage").value;
  $("#frame-title").textContent = [
    `Frame ${view.frame}`, view.caption, layers.length > 1 && `mean change ${percent(view.change)}`,
    repaired === 0 && "nothing repaired",
  ].filter(Boolean).join(" · ");
  $("#lost").textContent = view.lost.length ? `This frame is missing from these layers: ${view.lost.join(", ")}.` : "";
  $("#stage").replaceChildren(...layers.map((name, n) =>
    new Option(n ? `${layers[n - 1]} → ${name}` : "all stages", n, false, String(n) === stage)));
  $("#treatment").hidden = view.lost.length > 0;
  $("#stage-choice").hidden = layers.length < 3;
  $("#marks-choice").hidden = !view.marks;
  panel("#repairs", view.marks && layers.length, part => {
    part("img").src = view.pictures[0];
    mark(part(".marks"), view.bold_marks ?? view.marks);
    place(part(".box"), view.closeup_box);
    part("figcaption").textContent = `${repaired.toLocaleString("en")} pixels repaired; the red marks are enlarged`;
  });
  panel("#closeup", view.closeup, part => {
    view.closeup.forEach((url, n) => part(".pair").children[n].src = url);
    part(".pair").style.setProperty("--closeup", aspect * view.closeup_box[2] / view.closeup_box[3]);
  });
  panel("#colour-map", view.colour_map, part => {
    part("img").src = view.colour_map;
    part("figcaption").textContent = `Colour change in unfading (RGB distance), mean ${view.colour_change}`;
    $("#places").replaceChildren(...(view.spectra ?? []).map(({x, y}, n) =>
      place(make("span", {style: `color: ${INKS[n]}`}, n + 1), [x, y])));
  });
}

function show(chosen, isChosen = true) {
  const before = card;
  view = chosen;
  card = cardOf.get(view);
  if (card !== before) describeShot();
  describeFrame();
  compare();
  draw();
  if (isChosen) history.replaceState(null, "", `#frame-${view.frame}`);
  for (const button of document.querySelectorAll("#gallery button, #shot-frames button")) {
    button.ariaCurrent = button.view === view;
  }
}

function step(by) {
  show(cards[Math.min(Math.max(cards.indexOf(card) + by, 0), cards.length - 1)].views[0]);
}

function showNearest(distance) {
  show(cards.reduce((best, other) => distance(other) < distance(best) ? other : best).views[0]);
}

const showShot = number => showNearest(other => Math.abs(other.number - number));

const nearest = (views, frame) => views.reduce((best, other) => Math.abs(other.frame - frame) < Math.abs(best.frame - frame) ? other : best);

function showFrame(frame) {
  const own = cards.find(other => other.start <= frame && frame < other.stop);
  show(nearest(own?.views ?? ranking, frame));
}

// The frame that is clicked, or on a plot the highest within a few pixels of it.
function pick({offsetX, target}, plot) {
  const [first, stop] = span(), frameAt = x => clamp(Math.floor(first + (stop - first) * x / target.clientWidth), first, stop - 1);
  const height = frame => Math.max(...plot.curves.map(({shares}) => shares[Math.floor(frame / plot.stride)]));
  const near = plot ? ranking.filter(({frame}) => frameAt(offsetX - 4) <= frame && frame <= frameAt(offsetX + 4)) : [];
  if (near.length) show(near.reduce((best, other) => height(other.frame) > height(best.frame) ? other : best));
  else if (plot) showFrame(frameAt(offsetX));
  else showNearest(other => Math.max(other.start - frameAt(offsetX), frameAt(offsetX) + 1 - other.stop));
}

// The keyboard goes with the eye, or the next key would scroll back to where the click was.
function goToViewer() {
  $("#viewer").scrollIntoView();
  $("#timeline").focus({preventScroll: true});
}

function extendGallery() {
  const gallery = $("#gallery"), count = gallery.children.length;
  gallery.append(...ranking.slice(count, count + Math.max(GALLERY_PAGE, count)).map(each => {
    const frame = make("span", {className: "frame"});
    const src = each.pictures.at(-1), label = `${each.layers.at(-1) ?? "lost"}${each.marks ? ", repairs in red" : ""}`;
    if (src) frame.append(make("img", {src, alt: ""}), mark(make("img", {className: "marks", alt: ""}), each.bold_marks ?? each.marks));
    const onclick = () => { show(each); goToViewer(); };
    return make("button", {view: each, onclick}, frame, divided ? `Shot ${cardOf.get(each).number}, frame ${each.frame}` : `Frame ${each.frame}`,
      make("span", {className: "quiet"}, label),
      make("span", {className: each.failed ? "failed" : "quiet"}, each.failed ? "✗ failed" : each.area ? `${percent(each.area)} repaired` : `mean change ${percent(each.change)}`));
  }));
  $("#more").hidden = gallery.children.length === ranking.length;
}

function visit(address) {
  const [, kind, number] = /^#(shot|frame)-(\d+)$/.exec(address) ?? [];
  if (!kind) return;
  (kind === "shot" ? showShot : showFrame)(Number(number));
  goToViewer();
}

async function copy(button) {
  const code = button.previousElementSibling;
  getSelection().selectAllChildren(code);
  try {
    await navigator.clipboard.writeText(code.textContent);
    button.textContent = "Copied";
  } catch {
    button.textContent = "Selected";
  }
}

for (const plot of plots) {
  for (const curve of plot.curves) curve.shares = decoded(curve);
  plot.canvas = make("canvas", {onclick: event => { pick(event, plot); goToViewer(); }, role: "img", ariaLabel: `${plot.title}, by frame`});
  const legend = plot.curves.map((curve, n) => make("span", {style: `color: ${inkOf(plot, n)}`}, `— ${curve.name}`));
  $("#plots").append(make("figure", {}, make("figcaption", {}, plot.title, ...legend), plot.canvas));
}
$("#timeline").onclick = pick;
$("#timeline").onkeydown = event => {
  const by = {ArrowLeft: -1, ArrowRight: 1, PageUp: -20, PageDown: 20, Home: -Infinity, End: Infinity}[event.key];
  if (!by || event.altKey || event.metaKey) return;
  event.preventDefault();
  step(by);
};
$("#previous").onclick = () => step(-1);
$("#next").onclick = () => step(1);
$("#go").onchange = () => { showShot($("#go").valueAsNumber || 0); $("#go").value = card.number; };
$("#span").onchange = window.onresize = draw;
$("#stage").onchange = $("#mode").onchange = $("#show-marks").onchange = compare;
$("#wiper").oninput = () => viewer.set({wipe: $("#wiper").value / 100});
viewer.onview = () => $("#wiper").value = 100 * viewer.wipe;
viewer.overlay = (pen, matrix) => {
  if (!geometry.treated) return;
  pen.setTransform(matrix);
  pen.setLineDash([4 / viewer.scale]);
  Object.assign(pen, {strokeStyle: "#ffd84d", lineWidth: 1 / viewer.scale}).strokeRect(...geometry.treated);
};
$("#more").onclick = extendGallery;
document.onclick = event => {
  const {target} = event;
  if (target.matches(".command button")) copy(target);
  if (target.matches("a[href^='#shot-'], a[href^='#frame-']")) {
    event.preventDefault();
    visit(target.hash);
  }
};
window.onhashchange = () => visit(location.hash);

for (const code of document.querySelectorAll(".command code")) code.replaceChildren(...wholeWords(code.textContent));
document.documentElement.style.setProperty("--aspect", aspect);
extendGallery();
show(ranking[0], false);
visit(location.hash);
