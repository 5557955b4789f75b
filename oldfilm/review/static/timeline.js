// Two strips to scrub in: the frames of this shot, and the shots of the reel.
const INKS = {repairs: "#c9574b", failed: "#ff8a7a", queue: "#f0c36a", saved: "#7fd18b", drawn: "#7cc0ff"};

export class Timeline {
  constructor(page) {
    this.page = page;
    this.repairs = decoded(page.footage.repairs);
    this.whole = {start: 0, stop: page.footage.frames};
    this.scrub($("#shot-line"), () => page.shot);
    this.scrub($("#reel-line"), () => this.whole);
    (this.observer = new ResizeObserver(() => this.draw(true))).observe($("#deck"));
  }

  scrub(canvas, span) {
    canvas.onpointerdown = first => {
      const {start, stop} = span();
      const seek = ({offsetX}) => this.page.seek(clamp(start + Math.floor((stop - start) * offsetX / canvas.clientWidth), start, stop - 1));
      canvas.setPointerCapture(first.pointerId);
      canvas.onpointermove = seek;
      canvas.onlostpointercapture = () => canvas.onpointermove = null;
      seek(first);
    };
  }

  // The strips are painted when the shot or the draft changes. Each frame only moves the playhead.
  draw(anew = false) {
    const {shot, player, marked} = this.page;
    if (!$("#shot-line").clientWidth) return;
    if (anew || shot.start !== this.painted?.start) this.paint(this.painted = shot);
    for (const [canvas, backdrop, span] of this.strips) {
      const pen = canvas.getContext("2d"), {width, height, x} = this.scale(canvas, span);
      pen.clearRect(0, 0, width, height);
      pen.drawImage(backdrop, 0, 0, width, height);
      pen.fillStyle = "#ffffff22";
      if (marked) pen.fillRect(x(marked.start), 0, x(marked.stop) - x(marked.start), height);
      pen.fillStyle = "#7cc0ff90";
      const stride = Math.ceil((span.stop - span.start) / 200);
      for (let frame = span.start; span !== this.whole && frame < span.stop; frame += stride) {
        if (player.has(frame)) pen.fillRect(x(frame), height - 2, x(frame + stride) - x(frame) + 0.5, 2);
      }
      pen.fillStyle = "#ffffff28";
      pen.fillRect(x(player.frame), 0, x(player.frame + 1) - x(player.frame), height);
      pen.fillStyle = "#fff";
      pen.fillRect(x(player.frame + 0.5) - 1, 0, 2, height);
    }
  }

  scale({clientWidth: width, clientHeight: height}, {start, stop}) {
    return {width, height, x: frame => width * (frame - start) / (stop - start)};
  }

  paint(shot) {
    const strips = [[$("#shot-line"), shot, this.paintFrames], [$("#reel-line"), this.whole, this.paintShots]];
    this.strips = strips.map(([canvas, span, paint]) => {
      const {pen} = surface(canvas), scale = this.scale(canvas, span), {footage, draft} = this.page;
      paint.call(this, pen, scale, shot);
      const bars = (ranges, ink, top) => {
        pen.fillStyle = ink;
        for (const {start, stop} of ranges) pen.fillRect(scale.x(start), top, Math.max(scale.x(stop) - scale.x(start), 2), 3);
      };
      bars(footage.queue.map(({frame}) => ({start: frame, stop: frame + 1})), INKS.queue, 0);
      bars(footage.regions, INKS.saved, 4);
      bars(draft.corrections.regions, INKS.drawn, 4);
      for (const {frame, added} of draft.of("cut")) {
        pen.fillStyle = added ? INKS.drawn : INKS.failed;
        pen.fillRect(scale.x(frame) - 1, 0, 3, scale.height);
      }
      const backdrop = new OffscreenCanvas(canvas.width, canvas.height);
      backdrop.getContext("2d").drawImage(canvas, 0, 0);
      return [canvas, backdrop, span];
    });
  }

  paintFrames(pen, {width, height, x}, shot) {
    const {stride} = this.page.footage.repairs, first = Math.floor(shot.start / stride);
    const values = this.repairs.subarray(first, Math.ceil(shot.stop / stride)), peak = values.reduce((a, b) => Math.max(a, b), 0);
    const wide = x(shot.start + stride);
    pen.fillStyle = INKS.repairs;
    values.forEach((value, n) => {
      const tall = value && Math.max((height - 24) * value / peak, 1);
      pen.fillRect(x((first + n) * stride), height - 3 - tall, Math.max(wide - (wide > 4), 1), tall);
    });
    pen.fillStyle = "#9d9d9d";
    pen.fillText(`Shot ${shot.number}`, 6, 18);
    pen.textAlign = "right";
    pen.fillText(peak ? `repaired area, up to ${percent(peak)}` : "nothing repaired", width - 6, 18);
  }

  paintShots(pen, {height, x}, shot) {
    const {cuts, frames, failedShots} = this.page.footage;
    const block = (number, ink, least) => {
      const left = x(cuts[number]), wide = x(cuts[number + 1] ?? frames) - left;
      pen.fillStyle = ink;
      pen.fillRect(left, 8, Math.max(wide - (wide > 4), least), height - 8);
      pen.fillStyle = "#ddd";
      if (wide > 34) pen.fillText(number, left + 6, height - 7);
    };
    cuts.forEach((_, number) => block(number, number % 2 ? "#383838" : "#424242", 0));
    block(shot.number, "#3b6285", 3);
    for (const number of failedShots) block(number, "#a8443a", 3);
  }
}
