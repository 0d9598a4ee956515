// The map: its ground, its zoom, and a cursor that follows the pointer until a click pins it.
const [WALL, FREE, HOLE] = [0, 1, 2];
const MARGIN = { left: 44, top: 36, right: 10, bottom: 10 };
const LARGEST_SIDE = 72;
const LEAST_DRAG = 5;  // Pixels. A press that moves less is a click.
const STEPS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const channels = (colour) => [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));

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
  pinned = false;

  constructor(canvas, scene) {
    Object.assign(this, { canvas, scene, width: scene.width, overlay: scene.overlays[0] });
    this.cursor = scene.focus ?? scene.starts[0];
    this.chooser = new SliceChooser(scene, () => this.draw());
    this.middle = [scene.height / 2, scene.width / 2];
    this.holes = scene.ground.flatMap((ground, tile) => (ground === HOLE ? [tile] : []));
    this.listen();
    const frame = canvas.parentElement;
    new ResizeObserver(() => frame.clientWidth !== this.size?.[0] && this.draw()).observe(frame);
  }

  x(tile) { return this.left + (tile % this.width) * this.side; }
  y(tile) { return this.top + Math.floor(tile / this.width) * this.side; }

  sees(tile) {
    const [x, y] = [this.x(tile) - MARGIN.left, this.y(tile) - MARGIN.top];
    return x > -this.side && y > -this.side && x < this.window[1] && y < this.window[0];
  }

  tileAt({ offsetX, offsetY }) {
    const [x, y] = [offsetX - MARGIN.left, offsetY - MARGIN.top];
    if (x < 0 || y < 0 || x >= this.window[1] || y >= this.window[0]) return null;
    return Math.floor((offsetY - this.top) / this.side) * this.width + Math.floor((offsetX - this.left) / this.side);
  }

  listen() {
    const canvas = this.canvas;
    let grip = null;
    let dragged = false;
    canvas.addEventListener("pointerdown", (event) => {
      [grip, dragged] = [{ x: event.clientX, y: event.clientY, middle: this.middle }, false];
      canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener("lostpointercapture", () => { grip = null; });
    canvas.addEventListener("pointermove", (event) => {
      if (!grip) return this.pinned || this.point(this.tileAt(event) ?? this.cursor);
      const moved = [event.clientY - grip.y, event.clientX - grip.x];
      dragged ||= this.zoom > 1 && Math.hypot(...moved) > LEAST_DRAG;
      if (!dragged) return;
      this.middle = grip.middle.map((at, axis) => at - moved[axis] / this.side);
      this.draw();
    });
    canvas.addEventListener("click", (event) => {
      const tile = this.tileAt(event);
      if (dragged || tile === null || event.detail > 1) return;
      this.pin(tile, !this.pinned || tile !== this.cursor);
      this.uncover();
    });
    canvas.addEventListener("dblclick", (event) => {
      this.pin(this.tileAt(event) ?? this.cursor);
      this.magnify(2, event);
    });
    canvas.addEventListener("wheel", (event) => {
      const pixels = event.deltaY * (event.deltaMode ? 40 : 1);
      // Where the map cannot zoom out any further, or never zooms at all, the page scrolls.
      if (this.tileAt(event) === null || (this.zoom === 1 && (pixels >= 0 || this.side >= LARGEST_SIDE))) return;
      event.preventDefault();
      this.magnify(2 ** clamp(-pixels / 200, -1, 1), event);
    }, { passive: false });
    canvas.addEventListener("focus", () => this.point(this.cursor));
    canvas.addEventListener("keydown", (event) => {
      if (event.key === "Escape") this.pin(this.cursor, false);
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
    this.jump(place[0] * this.width + place[1]);
  }

  // Pins a tile and brings it into view, with these values of the other variables if any are given.
  jump(tile, values) {
    Object.assign(this, { cursor: tile, pinned: true, pointing: true });
    if (values) this.chooser.choose(values);
    this.middle = this.place(tile).map((at, axis) => {
      const reach = this.window[axis] / this.side / 2;
      return clamp(this.middle[axis], at + 1 - reach, at + reach);
    });
    this.draw();
  }

  show(state) {
    const { axes, lows, block, variables } = this.scene;
    const [down, across] = axes.map((axis, at) => (axis ? Math.floor((state.get(axis) - lows[at]) / block) : 0));
    this.jump(down * this.width + across, variables.map(({ name }) => state.get(name)));
    this.canvas.scrollIntoView({ block: "nearest" });
    this.uncover();
  }

  // On a narrow screen the numbers lie over the foot of the page, where the tile must not be.
  uncover() {
    const box = document.getElementById("readout");
    box.classList.add("near");
    if (getComputedStyle(box).position !== "fixed") return;
    const foot = this.canvas.getBoundingClientRect().top + this.y(this.cursor) + this.side + 16;
    scrollBy(0, Math.max(0, foot - box.getBoundingClientRect().top));
  }

  // The point under the pointer stays there. Without a pointer, the pinned tile comes to the middle.
  magnify(factor, pointer) {
    const zoom = clamp(this.zoom * factor, 1, Math.max(1, (this.zoom * LARGEST_SIDE) / this.side));
    if (pointer) {
      const offsets = [pointer.offsetY - MARGIN.top, pointer.offsetX - MARGIN.left];
      const under = [pointer.offsetY - this.top, pointer.offsetX - this.left].map((pixels) => pixels / this.side);
      this.zoom = zoom;
      this.layOut();
      this.middle = under.map((at, axis) => at + (this.window[axis] / 2 - offsets[axis]) / this.side);
    } else if (this.pinned) this.middle = this.place(this.cursor).map((at) => at + 0.5);
    this.zoom = zoom;
    this.canvas.style.touchAction = zoom > 1 ? "none" : "";
    this.draw();
  }

  pin(tile, pinned = true) {
    Object.assign(this, { pinned, pointing: false });
    this.point(tile);
  }

  point(tile) {
    if (tile === this.cursor && this.pointing) return;
    Object.assign(this, { cursor: tile, pointing: true });
    this.refresh();
    describe(this);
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
    const layers = (this.overlay?.layers ?? []).map((layer) => this.chooser.filter(layer));
    const visible = layers.filter((_, place) => !this.hiddenLayers.has(place));
    this.crowded = new Set(visible.flatMap(({ kind, tiles }) => (kind === "arrows" && this.side >= LEGIBLE_SIDE ? tiles : [])));
    document.getElementById("key-facing").hidden = !(this.scene.facing && this.crowded.size);
    document.getElementById("key-mixed").hidden = !(this.chooser.values.includes(null) && this.crowded.size);
    const crossed = visible.flatMap(({ kind, tiles }) => (kind === "crosses" && this.side >= LEGIBLE_SIDE ? tiles : []));
    for (const tile of crossed) if (this.scene.goals.includes(tile)) this.crowded.add(tile);
    all(".layers:not([hidden]) label").forEach((label, place) => {
      label.classList.toggle("elsewhere", layers[place]?.tiles.length === 0 && this.overlay.layers[place].tiles.length > 0);
    });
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
    for (const layer of visible.toSorted((one, other) => (one.kind === "arrows") - (other.kind === "arrows"))) paint(pen, this, layer);
    for (const { name, name_tile, colour } of named) {
      // The chosen one needs no name where its own marks are large enough to see.
      const plain = name === this.overlay.name && (named.length === 1 || this.side >= LEGIBLE_SIDE);
      if (!plain) this.paintLandmarks(pen, [name_tile], name, colour, "#000", [1, 1]);
    }
    if (this.scene.marks_starts) this.paintLandmarks(pen, this.scene.starts, "S", theme.paper, theme.ink);
    this.paintLandmarks(pen, this.scene.goals, "G", theme.ink, theme.paper);
    for (const piece of this.chooser.placed()) this.paintPiece(pen, piece);
    this.refresh();
    describe(this);
  }

  refresh() {
    const pen = sharpPen(this.canvas, ...this.size);
    pen.drawImage(this.backdrop, 0, 0, ...this.size);
    this.clip(pen);
    this.paintRuns?.(pen);
    if (!this.pointing) return;
    const [[x, y], side] = [centre(this, this.cursor), Math.max(this.side + (this.pinned ? 4 : 0), 7)];
    pen.beginPath();
    pen.rect(x - side / 2, y - side / 2, side, side);
    strokeWithHalo(pen, theme.ink, this.pinned ? 2.5 : 1);
  }

  clip(pen) {
    // On the whole map, a landmark on a tiny tile at the edge may overhang.
    const spare = this.zoom === 1 ? 10 : 0;
    pen.beginPath();
    pen.rect(MARGIN.left - spare, MARGIN.top - spare, this.window[1] + 2 * spare, this.window[0] + 2 * spare);
    pen.clip();
  }

  paintGround(pen) {
    const { ground, heat, height, width } = this.scene;
    const [low, high, wall, hole] = [theme.low, theme.high, theme.wall, theme.hole].map(channels);
    const [totals, counts] = [0, 1].map(() => new Float64Array(ground.length));
    heat?.tiles.forEach((tile, place) => {
      if (!this.chooser.holds(heat, place)) return;
      totals[tile] += heat.amounts[place];
      counts[tile] += 1;
    });
    const detailed = this.side >= LEGIBLE_SIDE;
    const pixels = new ImageData(width, height);
    pixels.data.fill(255);
    for (let tile = 0; tile < ground.length; tile++) {
      const solid = ground[tile] === WALL ? wall : ground[tile] === HOLE && !detailed ? hole : null;
      for (let at = 0; at < 3; at++) {
        pixels.data[4 * tile + at] = solid ? solid[at] : low[at] + ((high[at] - low[at]) * totals[tile]) / (counts[tile] || 1);
      }
    }
    const image = Object.assign(document.createElement("canvas"), { width, height });
    image.getContext("2d").putImageData(pixels, 0, 0);
    pen.imageSmoothingEnabled = this.side * devicePixelRatio < 1;
    pen.drawImage(image, this.left, this.top, width * this.side, height * this.side);
    Object.assign(pen, { strokeStyle: theme.edge, lineWidth: 1, fillStyle: theme.hole });
    pen.strokeRect(MARGIN.left, MARGIN.top, this.window[1], this.window[0]);
    const blank = heat && detailed ? [...ground.keys()].filter((tile) => ground[tile] === FREE && !counts[tile] && this.sees(tile)) : [];
    document.getElementById("key-blank").hidden = !blank.length;
    if (!detailed) return;
    // A stroke tells a tile that has no value from one with the lowest.
    pen.beginPath();
    for (const tile of blank) {
      pen.moveTo(this.x(tile), this.y(tile) + this.side);
      pen.lineTo(this.x(tile) + this.side, this.y(tile));
    }
    pen.stroke();
    for (const tile of this.holes) {
      pen.beginPath();
      pen.arc(...centre(this, tile), this.side * 0.38, 0, 2 * Math.PI);
      pen.fill();
      pen.stroke();
    }
  }

  paintLandmarks(pen, tiles, letter, fill, ink, corner = [-1, -1]) {
    const radius = tiles.length > 4 ? Math.min(this.side * 0.3, 12) : clamp(this.side * 0.32, 8, 15);
    for (const tile of tiles) drawBadge(pen, ...markPlace(this, tile, radius, corner), letter, fill, ink);
  }

  // A piece with one coordinate is somewhere along a whole row or column.
  paintPiece(pen, { name, position }) {
    const { lows, block, height, width } = this.scene;
    const counts = [height, width];
    const place = position.map((at, axis) => (at === null ? 0 : Math.floor((at - lows[axis]) / block)));
    if (place.some((at, axis) => at < 0 || at >= counts[axis])) return;
    const [tall, wide] = position.map((at, axis) => this.side * (at === null ? counts[axis] : 1));
    const [x, y] = [this.left + place[1] * this.side, this.top + place[0] * this.side];
    pen.beginPath();
    pen.rect(x, y, wide, tall);
    strokeWithHalo(pen, "#cc79a7", 3);
    drawBadge(pen, [x + wide / 2, y], clamp(this.side * 0.17, 6.5, 9), name, "#f3cfe2", "#000");
  }

  paintAxes(pen) {
    const { axes, lows, block, height, width } = this.scene;
    const every = [1, 2, 5, 10, 20, 50, 100, 200, 500].find((count) => count * this.side >= 30) ?? 500;
    Object.assign(pen, { font: "12px sans-serif", fillStyle: theme.soft, textBaseline: "middle", textAlign: "center" });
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
}

