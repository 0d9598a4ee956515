// Plays the chosen option's sampled runs, all at once.
class RunPlayer {
  frame = null;

  constructor(map, button, tally) {
    Object.assign(this, { map, button, tally, label: button.textContent });
    button.addEventListener("click", () => (this.frame ? this.clear() : this.play()));
  }

  clear() {
    this.halt();
    this.tally.value = "";
    this.map.paintRuns = null;
    this.map.refresh();
  }

  halt() {
    cancelAnimationFrame(this.frame);
    this.frame = null;
    this.button.textContent = this.label;
  }

  play() {
    const runs = this.map.overlay.runs;
    const last = Math.max(...runs.map((run) => run.tiles.length)) - 1;
    const duration = matchMedia("(prefers-reduced-motion: reduce)").matches ? 1 : Math.min(8000, 160 * last);
    const began = performance.now();
    const advance = () => {
      const step = last * Math.min(1, (performance.now() - began) / duration);
      this.map.paintRuns = (pen) => runs.forEach((run, place) => this.paint(pen, run, place, step));
      this.map.refresh();
      const count = (ending) => runs.filter((run) => run.ending === ending && run.tiles.length - 1 <= step).length;
      const [succeeded, fell] = [count("succeeded"), count("fell out")];
      const going = runs.length - succeeded - fell;
      this.tally.ariaLive = step < last ? "off" : "polite";
      this.tally.value = `${succeeded} succeeded, ${fell} fell out${going ? `, ${going} still going` : ""}`;
      if (step < last) this.frame = requestAnimationFrame(advance);
      else this.halt();
    };
    this.button.textContent = "Stop";
    advance();
  }

  paint(pen, { tiles, ending }, place, step) {
    const map = this.map;
    const { ink, alert } = theme;
    const reached = Math.min(Math.floor(step), tiles.length - 1);
    const [from, to] = [reached, Math.min(reached + 1, tiles.length - 1)].map((at) => centre(map, tiles[at]));
    const here = from.map((at, axis) => at + (to[axis] - at) * (step % 1));
    // Each run keeps to its own spot in a tile, on a sunflower spiral.
    const offset = map.side * 0.07 * Math.sqrt(place);
    pen.save();
    pen.translate(offset * Math.cos(2.4 * place), offset * Math.sin(2.4 * place));
    tracePath(pen, map, tiles.slice(0, reached + 1));
    pen.lineTo(...here);
    Object.assign(pen, { strokeStyle: ink, globalAlpha: 0.2, lineWidth: 1 });
    pen.stroke();
    Object.assign(pen, { globalAlpha: 1, fillStyle: ending === "fell out" && reached === tiles.length - 1 ? alert : ink });
    pen.beginPath();
    pen.arc(...here, 3.5, 0, 2 * Math.PI);
    pen.fill();
    pen.strokeStyle = theme.paper;
    pen.stroke();
    pen.restore();
  }
}

