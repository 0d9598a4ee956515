// The map: its ground, zoom and cursor, and the numbers of the tile under the cursor.
const [WALL, HOLE] = [0, 2];
const MARGIN = { left: 44, top: 36, right: 10, bottom: 10 };
const LARGEST_SIDE = 72;
const STEPS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const channels = (colour) => [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
const element = (tag, text) => Object.assign(document.createElement(tag), { textContent: text });

async function unpacked(text) {
  const bytes = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

class TileMap {
  zoom = 1;
  hiddenLayers = new Set();
  paintRuns = null;
  pointing = false;

  constructor(canvas, scene) {
    Object.assign(this, { canvas, scene, width: scene.width, overlay: scene.overlays[0] });
    this.cursor = scene.starts[0];
    this.middle = [scene.height / 2, scene.width / 2];
    this.holes = scene.ground.flatMap((ground, tile) => (ground === HOLE ? [tile] : []));
    this.listen();
    const frame = canvas.parentElement;
    new ResizeObserver(() => frame.clientWidth !== this.size?.[0] && this.draw()).observe(frame);
  }

  x(tile) { return this.left + (tile % this.width) * this.side; }
  y(tile) { return this.top + Math.floor(tile / this.width) * this.side; }

  tileAt({ offsetX, offsetY }) {
    const [x, y] = [offsetX - MARGIN.left, offsetY - MARGIN.top];
    if (x < 0 || y < 0 || x >= this.window[1] || y >= this.window[0]) return this.cursor;
    return Math.floor((offsetY - this.top) / this.side) * this.width + Math.floor((offsetX - this.left) / this.side);
  }

  listen() {
    const canvas = this.canvas;
    let grip = null;
    canvas.addEventListener("pointerdown", (event) => {
      grip = { x: event.clientX, y: event.clientY, middle: this.middle };
      canvas.setPointerCapture(event.pointerId);
      this.point(this.tileAt(event));
    });
    canvas.addEventListener("lostpointercapture", () => { grip = null; });
    canvas.addEventListener("pointermove", (event) => {
      if (!grip || this.zoom === 1) return this.point(this.tileAt(event));
      const moved = [event.clientY - grip.y, event.clientX - grip.x];
      this.middle = grip.middle.map((at, axis) => at - moved[axis] / this.side);
      this.draw();
    });
    canvas.addEventListener("focus", () => this.point(this.cursor));
    canvas.addEventListener("dblclick", () => this.magnify(2));
    canvas.addEventListener("keydown", (event) => {
      const factor = { "+": 2, "=": 2, "-": 0.5 }[event.key];
      if (event.ctrlKey || event.metaKey || event.altKey || !(factor || event.key in STEPS)) return;
      event.preventDefault();
      if (factor) this.magnify(factor);
      else this.step(STEPS[event.key], event.shiftKey ? 10 : 1);
    });
  }

  place(tile) { return [Math.floor(tile / this.width), tile % this.width]; }

  step(direction, count) {
    const limits = [this.scene.height, this.width];
    const place = this.place(this.cursor).map((at, axis) => clamp(at + count * direction[axis], 0, limits[axis] - 1));
    this.cursor = place[0] * this.width + place[1];
    this.middle = place.map((at, axis) => {
      const reach = this.window[axis] / this.side / 2;
      return clamp(this.middle[axis], at + 1 - reach, at + reach);
    });
    this.draw();
  }

  magnify(factor) {
    this.zoom = clamp(this.zoom * factor, 1, Math.max(1, (this.zoom * LARGEST_SIDE) / this.side));
    this.middle = this.place(this.cursor).map((at) => at + 0.5);
    this.canvas.style.touchAction = this.zoom > 1 ? "none" : "";
    this.draw();
  }

  point(tile) {
    if (tile === this.cursor && this.pointing) return;
    Object.assign(this, { cursor: tile, pointing: true });
    this.refresh();
    this.describe();
  }

  layOut() {
    const { height, width } = this.scene;
    const outer = this.canvas.parentElement.clientWidth;
    const room = [clamp(innerHeight - 290, 320, 640), Math.max(1, outer - MARGIN.left - MARGIN.right)];
    this.side = this.zoom * Math.min(room[0] / height, room[1] / width, LARGEST_SIDE);
    this.window = [height, width].map((count, axis) => Math.min(room[axis], count * this.side));
    const reach = this.window.map((pixels) => pixels / this.side / 2);
    this.middle = [height, width].map((count, axis) => clamp(this.middle[axis], reach[axis], count - reach[axis]));
    this.top = MARGIN.top - (this.middle[0] - reach[0]) * this.side;
    this.left = MARGIN.left - (this.middle[1] - reach[1]) * this.side;
    this.size = [Math.max(1, outer), Math.ceil(this.window[0]) + MARGIN.top + MARGIN.bottom];
    this.canvas.style.height = `${this.size[1]}px`;
  }

  // Everything but the cursor and the runs is painted once, on a backdrop.
  draw() {
    this.layOut();
    this.backdrop = document.createElement("canvas");
    const pen = sharpPen(this.backdrop, ...this.size);
    const ink = this.scene.colours.ink;
    this.paintAxes(pen);
    this.clip(pen);
    this.paintGround(pen);
    const named = this.scene.overlays.filter((each) => each.name_tile !== null);
    for (const other of named) {
      const path = other !== this.overlay && other.layers.find((layer) => layer.kind === "line");
      if (!path) continue;
      tracePath(pen, this, path.tiles);
      pen.save();
      Object.assign(pen, { strokeStyle: path.colour, lineWidth: 2, lineJoin: "round" });
      pen.setLineDash([5, 3]);
      pen.stroke();
      pen.restore();
    }
    this.overlay?.layers.forEach((layer, place) => {
      if (!this.hiddenLayers.has(place)) paint(pen, this, layer, ink);
    });
    for (const { name, name_tile, colour } of named) {
      // The chosen one needs no name where its own marks are large enough to see.
      const plain = name === this.overlay.name && (named.length === 1 || this.side >= LEGIBLE_SIDE);
      if (!plain) this.paintLandmarks(pen, [name_tile], name, colour, ink);
    }
    if (this.scene.marks_starts) this.paintLandmarks(pen, this.scene.starts, "S", "#fff", ink);
    this.paintLandmarks(pen, this.scene.goals, "G", ink, "#fff");
    this.refresh();
    this.describe();
  }

  refresh() {
    const pen = sharpPen(this.canvas, ...this.size);
    pen.drawImage(this.backdrop, 0, 0, ...this.size);
    this.clip(pen);
    this.paintRuns?.(pen);
    if (!this.pointing) return;
    const [[x, y], side] = [centre(this, this.cursor), Math.max(this.side - 3, 7)];
    pen.beginPath();
    pen.rect(x - side / 2, y - side / 2, side, side);
    strokeWithHalo(pen, this.scene.colours.ink, 1.5);
  }

  clip(pen) {
    // On the whole map, a landmark on a tiny tile at the edge may overhang.
    const spare = this.zoom === 1 ? 10 : 0;
    pen.beginPath();
    pen.rect(MARGIN.left - spare, MARGIN.top - spare, this.window[1] + 2 * spare, this.window[0] + 2 * spare);
    pen.clip();
  }

  paintGround(pen) {
    const { ground, shades, colours, height, width } = this.scene;
    const [low, high] = colours.shades.map(channels);
    const [wall, hole] = [colours.wall, colours.hole].map(channels);
    const detailed = this.side >= LEGIBLE_SIDE;
    const pixels = new ImageData(width, height);
    pixels.data.fill(255);
    for (let tile = 0; tile < ground.length; tile++) {
      const solid = ground[tile] === WALL ? wall : ground[tile] === HOLE && !detailed ? hole : null;
      for (let at = 0; at < 3; at++) {
        pixels.data[4 * tile + at] = solid ? solid[at] : low[at] + ((high[at] - low[at]) * shades[tile]) / 255;
      }
    }
    const image = Object.assign(document.createElement("canvas"), { width, height });
    image.getContext("2d").putImageData(pixels, 0, 0);
    pen.imageSmoothingEnabled = this.side * devicePixelRatio < 1;
    pen.drawImage(image, this.left, this.top, width * this.side, height * this.side);
    Object.assign(pen, { strokeStyle: "#aab1bc", lineWidth: 1, fillStyle: colours.hole });
    pen.strokeRect(MARGIN.left, MARGIN.top, this.window[1], this.window[0]);
    if (!detailed) return;
    for (const tile of this.holes) {
      pen.beginPath();
      pen.arc(...centre(this, tile), this.side * 0.38, 0, 2 * Math.PI);
      pen.fill();
    }
  }

  paintLandmarks(pen, tiles, letter, fill, text) {
    const radius = tiles.length > 4 ? Math.min(this.side * 0.3, 12) : clamp(this.side * 0.32, 8, 15);
    Object.assign(pen, { font: `bold ${radius * 1.25}px sans-serif`, textAlign: "center", textBaseline: "middle" });
    for (const tile of tiles) {
      const [x, y] = centre(this, tile);
      pen.beginPath();
      pen.arc(x, y, radius, 0, 2 * Math.PI);
      Object.assign(pen, { fillStyle: fill, strokeStyle: text, lineWidth: Math.min(1.5, radius / 5) });
      pen.fill();
      pen.stroke();
      pen.fillStyle = text;
      if (radius >= 5) pen.fillText(letter, x, y + radius * 0.08);
    }
  }

  paintAxes(pen) {
    const { axes, lows, block, height, width } = this.scene;
    const every = [1, 2, 5, 10, 20, 50, 100, 200, 500].find((count) => count * this.side >= 30) ?? 500;
    Object.assign(pen, { font: "12px sans-serif", fillStyle: "#565f6e", textBaseline: "middle", textAlign: "center" });
    pen.fillText(axes[1], MARGIN.left + this.window[1] / 2, 7);
    for (let column = 0; column < width; column += every) {
      const x = this.left + (column + 0.5) * this.side;
      if (x >= MARGIN.left && x <= MARGIN.left + this.window[1]) pen.fillText(lows[1] + column * block, x, MARGIN.top - 13);
    }
    if (!axes[0]) return;
    pen.save();
    pen.rotate(-Math.PI / 2);
    pen.fillText(axes[0], -MARGIN.top - this.window[0] / 2, 6);
    pen.restore();
    pen.textAlign = "right";
    for (let row = 0; row < height; row += every) {
      const y = this.top + (row + 0.5) * this.side;
      if (y >= MARGIN.top && y <= MARGIN.top + this.window[0]) pen.fillText(lows[0] + row * block, MARGIN.left - 9, y);
    }
  }

  describe() {
    const { axes, lows, block, ground, variables, starts, goals } = this.scene;
    const tile = this.cursor;
    const words = this.place(tile).flatMap((at, axis) => (axes[axis] ? [`${axes[axis]} ${lows[axis] + at * block}`] : []));
    const nature = { start: starts.includes(tile), goal: goals.includes(tile), hole: ground[tile] === HOLE, [this.scene.wall]: ground[tile] === WALL };
    words.push(...Object.keys(nature).filter((word) => nature[word]));
    const list = element("dl", "");
    const add = (name, text) => list.append(element("dt", name), element("dd", text));
    for (const readout of [this.scene.readout, this.overlay?.readout]) {
      const row = readout?.tiles.indexOf(tile) ?? -1;
      if (row < 0) continue;
      if (readout.valuations) {
        const value = (at) => readout.valuations[at][row];
        add(readout.title, variables.map(({ name, boolean }, at) => `${name}=${boolean ? Boolean(value(at)) : value(at)}`).join(", "));
      }
      for (const [name, texts] of readout.columns) if (texts[row]) add(name, texts[row]);
    }
    document.getElementById("readout").replaceChildren(element("p", words.join(", ")), list);
  }
}

