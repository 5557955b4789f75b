"use strict";
// Drawing on canvases. A span is [first frame, frame after the last].
const INKS = ["#f0a94b", "#7cc0ff", "#b8e07a"];

function write(pen, text, x, y, align = "left") {
  pen.fillStyle = "#c4c4c4";
  pen.textAlign = align;
  pen.fillText(text, x, y);
}

function line(pen, points, ink, dashes = [], weight = 1.5) {
  pen.strokeStyle = ink;
  pen.lineWidth = weight;
  pen.setLineDash(dashes);
  pen.beginPath();
  for (const point of points) pen.lineTo(...point);
  pen.stroke();
}

function alongReel(canvas, [first, stop], chosen) {
  const {pen, width, height} = surface(canvas), floor = height - 15;
  const x = frame => width * (frame - first) / (stop - first);
  pen.fillStyle = "#7cc0ff30";
  pen.fillRect(x(chosen.start), 0, Math.max(x(chosen.stop) - x(chosen.start), 2), floor);
  const rough = Math.max((stop - first) * 70 / width, 1), decade = 10 ** Math.floor(Math.log10(rough));
  const step = decade * [1, 2, 5, 10].find(times => times * decade >= rough);
  for (let frame = Math.ceil(first / step) * step; frame < stop; frame += step) {
    write(pen, frame, x(frame) + 3, height - 3);
    pen.fillRect(x(frame), floor, 1, 6);
  }
  return {pen, width, floor, x};
}

function drawTimeline(canvas, span, cards, chosen, gaps) {
  const {pen, floor, x} = alongReel(canvas, span, chosen);
  const seen = cards.filter(card => card.stop > span[0] && card.start < span[1]);
  const measure = cards.some(card => card.views.some(view => view.area)) ? "area" : "change";
  const change = card => Math.max(...card.views.map(view => view[measure]));
  const peak = Math.max(...seen.map(change)) || 1;
  const draw = (card, ink, least) => {
    const left = x(card.start), wide = x(card.stop) - left;
    const tall = card.problems.length ? floor : 15 + (floor - 17) * change(card) / peak;
    pen.fillStyle = ink;
    pen.fillRect(left, floor - tall, Math.max(wide - (wide > 4), least), tall);
    if (wide < 34) return;
    pen.fillStyle = "#000";
    pen.fillText(card.number, left + 4, floor - 4);
  };
  for (const card of seen) draw(card, "#8a8a8a", 0.5);
  for (const card of seen) if (card.problems.length) draw(card, "#f0604d", 3);
  if (!chosen.problems.length) draw(chosen, INKS[1], 3);
  pen.fillStyle = "#fff";
  pen.fillRect(x(chosen.start) - 2, floor - 2, Math.max(x(chosen.stop) - x(chosen.start), 3) + 3, 3);
  for (const gap of gaps) line(pen, [[x(gap), 0], [x(gap), floor]], "#ffd84d");
}

const inkOf = (plot, number) => INKS[plot.curves.length > 1 ? number : 1];

function drawPlot(canvas, span, plot, chosen) {
  const {pen, width, floor, x} = alongReel(canvas, span, chosen);
  const first = Math.floor(span[0] / plot.stride), stop = Math.ceil(span[1] / plot.stride);
  const step = Math.ceil(2 * (stop - first) / Math.max(width, 1));
  // Each point is the worst of the frames that it stands for, so that no spike is lost.
  const curves = plot.curves.map(({shares}) => {
    const points = [];
    for (let n = first; n < stop; n += step) {
      const end = Math.min(n + step, stop);
      points.push([x(plot.stride * (n + end) / 2), shares.subarray(n, end).reduce((a, b) => Math.max(a, b))]);
    }
    return points;
  });
  const peak = Math.max(...curves.flat().map(point => point[1]));
  line(pen, [[0, 16], [width, 16]], "#3a3a3a", [2, 4]);
  curves.forEach((points, number) => {
    const placed = points.map(([at, value]) => [at, floor - 1 - (floor - 17) * value / (peak || 1)]);
    // The lower curve is the wider, so that it shows where the two agree.
    const weight = number + 1 < curves.length && step === 1 ? 3.5 : 1.5;
    if (placed.length === 1) placed.unshift([0, placed[0][1]], [width, placed[0][1]]);
    line(pen, placed, inkOf(plot, number), [], weight);
  });
  write(pen, peak ? percent(peak) : "none", 4, 12);
}

function drawSpectra(canvas, spectra) {
  const {pen, width, height} = surface(canvas), curves = spectra.flatMap(s => [s.before, s.after]);
  const bands = curves.flatMap(curve => curve[0]), low = Math.min(...bands), high = Math.max(...bands);
  const peak = Math.max(...curves.flatMap(curve => curve[1]), 0.01);
  const x = nm => 36 + (width - 66) * (nm - low) / (high - low);
  const y = value => height - 20 - (height - 34) * value / peak;
  const step = high - low > 400 ? 100 : 50;
  for (let nm = Math.ceil(low / step) * step; nm <= high; nm += step) write(pen, `${nm} nm`, x(nm), height - 5, "center");
  for (const value of [0, peak / 2, peak]) write(pen, value.toFixed(2), 3, y(value) + 3);
  curves.forEach(([nms, values], n) =>
    line(pen, nms.map((nm, band) => [x(nm), y(values[band])]), INKS[n >> 1], n % 2 ? [] : [4, 3]));
}
