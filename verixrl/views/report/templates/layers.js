// One painter for each kind of layer. `view` turns a tile into pixels: its top left corner is
// (view.x(tile), view.y(tile)), and its side is view.side.
const LEGIBLE_SIDE = 9;

function centre(view, tile) {
  return [view.x(tile) + view.side / 2, view.y(tile) + view.side / 2];
}

function fillTile(pen, view, tile) {
  // Whole device pixels, or translucent neighbours would show seams.
  const snap = (at) => Math.round(at * devicePixelRatio) / devicePixelRatio;
  const [x, y] = [view.x(tile), view.y(tile)];
  pen.fillRect(snap(x), snap(y), snap(x + view.side) - snap(x), snap(y + view.side) - snap(y));
}

function strokeWithHalo(pen, colour, width, halo = 2) {
  for (const [style, extra] of [["#fff", halo], [colour, 0]]) {
    Object.assign(pen, { strokeStyle: style, lineWidth: width + extra });
    pen.stroke();
  }
}

function traceOutline(pen, view, tiles) {
  const inside = new Set(tiles);
  const side = view.side;
  pen.beginPath();
  for (const tile of tiles) {
    const [x, y, column] = [view.x(tile), view.y(tile), tile % view.width];
    const edges = [
      [!inside.has(tile - view.width), x, y, x + side, y],
      [!inside.has(tile + view.width), x, y + side, x + side, y + side],
      [column === 0 || !inside.has(tile - 1), x, y, x, y + side],
      [column === view.width - 1 || !inside.has(tile + 1), x + side, y, x + side, y + side],
    ];
    for (const [open, x0, y0, x1, y1] of edges) {
      if (open) { pen.moveTo(x0, y0); pen.lineTo(x1, y1); }
    }
  }
}

function tracePath(pen, view, tiles) {
  pen.beginPath();
  for (const tile of tiles) pen.lineTo(...centre(view, tile));
}

function drawCross(pen, [x, y], reach, colour) {
  pen.beginPath();
  for (const slope of [-1, 1]) {
    pen.moveTo(x - reach, y - slope * reach);
    pen.lineTo(x + reach, y + slope * reach);
  }
  strokeWithHalo(pen, colour, Math.max(1.2, reach / 3));
}

const painters = {
  region(pen, view, { tiles, colour }) {
    pen.globalAlpha = view.side < LEGIBLE_SIDE ? 0.35 : 0.14;
    for (const tile of tiles) fillTile(pen, view, tile);
    painters.outline(pen, view, { tiles, colour });
  },

  outline(pen, view, { tiles, colour }) {
    Object.assign(pen, { globalAlpha: 1, strokeStyle: colour, lineWidth: Math.min(3, view.side / 3) });
    traceOutline(pen, view, tiles);
    pen.stroke();
  },

  fill(pen, view, { tiles, amounts }) {
    tiles.forEach((tile, place) => {
      pen.globalAlpha = 0.85 * amounts[place];
      fillTile(pen, view, tile);
    });
  },

  ends(pen, view, { tiles }) {
    const reach = Math.max(2.5, view.side * 0.3);
    for (const tile of tiles) {
      const [x, y] = centre(view, tile);
      pen.beginPath();
      for (const [dx, dy] of [[0, -1], [1, 0], [0, 1], [-1, 0]]) pen.lineTo(x + dx * reach, y + dy * reach);
      pen.closePath();
      pen.fill();
      pen.stroke();
    }
  },

  line(pen, view, { tiles, colour }) {
    tracePath(pen, view, tiles);
    if (view.side < LEGIBLE_SIDE) {
      pen.lineWidth = 4;
      pen.stroke();
      Object.assign(pen, { strokeStyle: colour, lineWidth: 2.5 });
    } else {
      Object.assign(pen, { strokeStyle: "#fff", globalAlpha: 0.75, lineWidth: Math.min(9, view.side / 4) });
    }
    pen.stroke();
  },

  arrows(pen, view, { tiles, amounts, colour }) {
    if (view.side < LEGIBLE_SIDE) return;
    const reach = Math.min(view.side * 0.27, 7 + view.side * 0.08);
    pen.beginPath();
    tiles.forEach((tile, place) => {
      const [x, y] = centre(view, tile);
      if (amounts[place] < 0) {
        pen.moveTo(x + reach / 5, y);
        pen.arc(x, y, reach / 5, 0, 2 * Math.PI);
        return;
      }
      const angle = (amounts[place] * Math.PI) / 4;
      const point = (turn, length) => [x + length * Math.cos(angle + turn), y + length * Math.sin(angle + turn)];
      pen.moveTo(...point(Math.PI, reach));
      pen.lineTo(...point(0, reach));
      pen.moveTo(...point(-1.1, reach * 0.65));
      pen.lineTo(...point(0, reach));
      pen.lineTo(...point(1.1, reach * 0.65));
    });
    Object.assign(pen, { strokeStyle: colour, lineWidth: Math.max(1, reach / 6) });
    pen.stroke();
  },

  pointers(pen, view, { tiles, amounts }) {
    tiles.forEach((tile, place) => {
      const [[x, y], size] = [centre(view, tile), Math.max(3, view.side * 0.15)];
      pen.beginPath();
      if (amounts[place] < 0) pen.arc(x, y, size * 0.7, 0, 2 * Math.PI);
      else {
        const [along, across] = [Math.cos, Math.sin].map((part) => part((amounts[place] * Math.PI) / 4));
        for (const [out, aside] of [[view.side * 0.36 + size * 1.4, 0], [view.side * 0.36, size], [view.side * 0.36, -size]]) {
          pen.lineTo(x + out * along - aside * across, y + out * across + aside * along);
        }
      }
      pen.fill();
    });
  },

  rings(pen, view, { tiles, colour }) {
    const radius = view.side * 0.4;
    pen.beginPath();
    for (const tile of tiles) {
      const [x, y] = centre(view, tile);
      pen.moveTo(x + radius, y);
      pen.arc(x, y, radius, 0, 2 * Math.PI);
    }
    strokeWithHalo(pen, colour, Math.min(2, view.side / 8), Math.min(1.5, view.side / 6));
  },

  crosses(pen, view, { tiles, amounts, colour }) {
    const largest = Math.max(3.5, Math.min(11, view.side * 0.3));
    tiles.forEach((tile, place) => drawCross(pen, centre(view, tile), largest * (0.3 + 0.7 * amounts[place]), colour));
  },
};

function paint(pen, view, layer, ink) {
  pen.save();
  Object.assign(pen, { fillStyle: layer.colour, strokeStyle: ink, lineWidth: 1, lineCap: "round", lineJoin: "round" });
  painters[layer.kind](pen, view, layer);
  pen.restore();
}

function sharpPen(canvas, width, height) {
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  return pen;
}

function paintSwatch(canvas, layer, ink) {
  const pen = sharpPen(canvas, 20, 20);
  const oneTile = { side: 18, width: 1, x: () => 1, y: () => 1, tiles: [0], amounts: [1] };
  const strips = [0, 1, 2, 3, 4, 5];
  const sample = { ...oneTile, ...{
    line: { side: 4, x: (tile) => 1 + 14 * tile, y: () => 8, tiles: [0, 1] },
    fill: { x: (tile) => 1 + 3 * tile, tiles: strips, amounts: strips.map(() => 0.25) },
    arrows: { amounts: [0] },
    pointers: { side: 40, x: () => -28, y: () => -10, amounts: [0] },
  }[layer.kind] };
  paint(pen, sample, { ...layer, tiles: sample.tiles, amounts: sample.amounts }, ink);
}

