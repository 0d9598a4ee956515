// One painter for each kind of layer. `view` turns a tile into pixels: its top left corner is
// (view.x(tile), view.y(tile)), and its side is view.side.
const LEGIBLE_SIDE = 9;
const ROOMY_SIDE = 18;  // From here on, a tile has room for marks in its corners.
const [STILL, CLOCKWISE] = [-1, -3];
const theme = {};

function readTheme() {
  const style = getComputedStyle(document.documentElement);
  for (const name of ["paper", "ink", "soft", "edge", "alert", "wall", "hole", "low", "high"]) {
    theme[name] = style.getPropertyValue(`--${name}`).trim();
  }
}

function centre(view, tile) {
  return [view.x(tile) + view.side / 2, view.y(tile) + view.side / 2];
}

// Where a mark of this radius goes: into a corner, and smaller, if the centre is taken.
function markPlace(view, tile, radius, [right, down]) {
  const [x, y] = centre(view, tile);
  if (!view.crowded?.has(tile)) return [[x, y], radius];
  const small = Math.min(radius, Math.max(5.5, view.side * 0.17));
  const shift = Math.max(view.side / 2 - small, view.side * 0.2 + small * 0.7);
  return [[x + right * shift, y + down * shift], small];
}

function towards([x, y], angle, length) {
  return [x + length * Math.cos(angle), y + length * Math.sin(angle)];
}

function drawBadge(pen, [x, y], radius, text, fill, ink) {
  Object.assign(pen, { font: `bold ${radius * 1.35}px sans-serif`, textAlign: "center", textBaseline: "middle" });
  const half = Math.max(radius, pen.measureText(text).width / 2 + radius * 0.3);
  pen.beginPath();
  pen.roundRect(x - half, y - radius, 2 * half, 2 * radius, radius);
  Object.assign(pen, { fillStyle: fill, strokeStyle: ink, lineWidth: Math.min(1.2, radius / 5) });
  pen.fill();
  pen.stroke();
  pen.fillStyle = ink;
  if (radius >= 5) pen.fillText(text, x, y + radius * 0.08);
}

function traceHead(pen, tip, angle, size) {
  pen.moveTo(...towards(tip, angle + 2.5, size));
  pen.lineTo(...tip);
  pen.lineTo(...towards(tip, angle - 2.5, size));
}

// A sure action is an arrow through the centre; one of several points out from it.
function traceAction(pen, at, reach, heading, chance = 1) {
  const size = reach * Math.sqrt(chance);
  if (heading === STILL) {
    pen.moveTo(at[0] + size / 5, at[1]);
    pen.arc(...at, size / 5, 0, 2 * Math.PI);
  } else if (heading < 0) {
    const way = heading === CLOCKWISE ? 1 : -1;
    const [from, to] = [-2.2, 1.7].map((turn) => -Math.PI / 2 + way * turn);
    pen.moveTo(...towards(at, from, size * 0.7));
    pen.arc(...at, size * 0.7, from, to, way < 0);
    traceHead(pen, towards(at, to, size * 0.7), to + way * 1.25, size * 0.6);
  } else {
    const angle = (heading * Math.PI) / 4;
    const tip = towards(at, angle, chance < 1 ? 1.6 * size : size);
    pen.moveTo(...(chance < 1 ? at : towards(at, angle, -size)));
    pen.lineTo(...tip);
    if (chance >= 0.15) traceHead(pen, tip, angle, size * (chance < 1 ? 0.6 : 0.8));
  }
}

function traceFacing(pen, at, direction, size) {
  const angle = (direction * Math.PI) / 4;
  pen.moveTo(...towards(at, angle, size));
  for (const turn of [2.4, -2.4]) pen.lineTo(...towards(at, angle + turn, size));
  pen.closePath();
}

// For each tile and each way of facing: the actions of each state, as [heading, chance].
function actionsByPlace(view, { tiles, amounts, chances, slices }) {
  const places = new Map();
  tiles.forEach((tile, at) => {
    if (view.sees?.(tile) === false) return;
    const direction = slices ? view.chooser.direction(view.chooser.slices[slices[at]]) : undefined;
    const key = 9 * tile + (direction ?? 8);
    if (!places.has(key)) places.set(key, { tile, direction, states: new Map() });
    const { states } = places.get(key);
    states.set(slices?.[at], [...(states.get(slices?.[at]) ?? []), [amounts[at], chances?.[at] ?? 1]]);
  });
  return [...places.values()];
}

function fillTile(pen, view, tile) {
  // Whole device pixels, or translucent neighbours would show seams.
  const snap = (at) => Math.round(at * devicePixelRatio) / devicePixelRatio;
  const [x, y] = [view.x(tile), view.y(tile)];
  pen.fillRect(snap(x), snap(y), snap(x + view.side) - snap(x), snap(y + view.side) - snap(y));
}

function strokeWithHalo(pen, colour, width, halo = 2) {
  for (const [style, extra] of [[theme.paper, halo], [colour, 0]]) {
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
    for (const tile of tiles) {
      const [[x, y], reach] = markPlace(view, tile, Math.max(2.5, view.side * 0.3), [1, 1]);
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
      Object.assign(pen, { strokeStyle: theme.paper, globalAlpha: 0.7, lineWidth: Math.min(9, view.side / 4) });
    }
    pen.stroke();
  },

  arrows(pen, view, layer) {
    if (view.side < LEGIBLE_SIDE) return;
    const places = actionsByPlace(view, layer);
    // With the heading left open, each heading stands at its own side of the tile.
    const spread = places[0]?.direction !== undefined && view.chooser.direction() === undefined;
    const reach = spread ? view.side * 0.12 : Math.min(view.side * 0.27, 7 + view.side * 0.08);
    const middle = ({ tile, direction }) => (spread ? towards(centre(view, tile), (direction * Math.PI) / 4, view.side * 0.26) : centre(view, tile));
    pen.beginPath();
    for (const place of places) {
      if (place.direction !== undefined) traceFacing(pen, middle(place), place.direction, view.side * (spread ? 0.23 : 0.46));
    }
    pen.globalAlpha = 0.17;
    pen.fill();
    pen.beginPath();
    for (const place of places) {
      const [[x, y], [actions, ...others]] = [middle(place), place.states.values()];
      if (others.every((each) => String(each) === String(actions))) for (const action of actions) traceAction(pen, [x, y], reach, ...action);
      else for (const dot of [-1, 0, 1]) traceAction(pen, [x + dot * reach * 0.6, y], reach / 4, STILL);
    }
    Object.assign(pen, { globalAlpha: 1, strokeStyle: layer.colour, lineWidth: Math.max(1, reach / 6) });
    pen.stroke();
  },

  path(pen, view, { tiles, colour }) {
    const shift = view.side < ROOMY_SIDE ? 0 : view.side * 0.3;
    const points = tiles.map((tile) => centre(view, tile).map((at, axis) => at + (axis ? shift : -shift)));
    const apart = (one, other) => Math.hypot(one[0] - other[0], one[1] - other[1]);
    const [radius, gap] = [Math.max(6, Math.min(9, view.side * 0.17)), view.side < ROOMY_SIDE ? 44 : 16];
    pen.beginPath();
    for (const point of points) pen.lineTo(...point);
    const numbered = [0];
    points.forEach((point, step) => {
      const last = step === points.length - 1;
      if (tiles.indexOf(tiles[step]) < step || !(last || apart(point, points[numbered.at(-1)]) >= gap)) return;
      // A head halfway to each number.
      const half = Math.ceil((numbered.at(-1) + step + 1) / 2);
      const [from, to] = [points[shift ? step - 1 : half - 1], points[shift ? step : half]];
      if (step && apart(from, to)) {
        const angle = Math.atan2(to[1] - from[1], to[0] - from[0]);
        traceHead(pen, towards(from, angle, apart(from, to) / 2 + 2), angle, radius * 0.8);
      }
      if (step) numbered.push(step);
    });
    strokeWithHalo(pen, colour, 2.2);
    for (const step of view.crowded ? numbered : []) {
      const visits = placesOf({ tiles }, tiles[step]);
      const text = visits.length > 2 ? `${step}…${visits.at(-1)}` : visits.join(",");
      drawBadge(pen, points[step], radius, text, "#ffd9b8", "#000");
    }
  },

  forks(pen, view, { tiles }) {
    for (const tile of tiles) {
      let [at, radius] = markPlace(view, tile, 8, [1, -1]);
      if (view.scene?.starts.includes(tile) && !view.crowded.has(tile)) at = [at[0] + 15, at[1]];
      drawBadge(pen, at, radius, "", theme.ink, theme.paper);
      pen.beginPath();
      for (const angle of [Math.PI / 2, -0.8, 0.8 - Math.PI]) {
        pen.moveTo(...at);
        pen.lineTo(...towards(at, angle, radius * 0.65));
      }
      pen.lineWidth = radius / 4;
      pen.stroke();
    }
  },

  pointers(pen, view, { tiles, amounts }) {
    tiles.forEach((tile, place) => {
      const [[x, y], size] = [centre(view, tile), Math.max(3, view.side * 0.15)];
      pen.beginPath();
      if (amounts[place] < 0) {
        const [at, radius] = markPlace(view, tile, size * 1.6, [1, -1]);
        traceAction(pen, at, radius * (amounts[place] === STILL ? 2 : 1.2), amounts[place]);
        return strokeWithHalo(pen, pen.fillStyle, 2);
      } else {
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
    tiles.forEach((tile, place) => {
      const [at, reach] = markPlace(view, tile, largest, [1, 1]);
      drawCross(pen, at, reach * (0.3 + 0.6 * amounts[place]), colour);
    });
  },
};

function paint(pen, view, layer) {
  const colour = theme[layer.colour] ?? layer.colour;
  pen.save();
  Object.assign(pen, { fillStyle: colour, strokeStyle: theme.ink, lineWidth: 1, lineCap: "round", lineJoin: "round" });
  painters[layer.kind](pen, view, { ...layer, colour });
  pen.restore();
}

function sharpPen(canvas, width, height) {
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  return pen;
}

function paintSwatch(canvas, { kind, colour }) {
  const pen = sharpPen(canvas, 20, 20);
  const oneTile = { side: 18, width: 1, x: () => 1, y: () => 1, tiles: [0], amounts: [1] };
  const strips = [0, 1, 2, 3, 4, 5];
  const sample = { ...oneTile, ...{
    line: { side: 4, x: (tile) => 1 + 14 * tile, y: () => 8, tiles: [0, 1] },
    path: { side: 4, x: (tile) => 16 * tile, y: () => 8, tiles: [0, 1] },
    fill: { x: (tile) => 1 + 3 * tile, tiles: strips, amounts: strips.map(() => 0.25) },
    arrows: { amounts: [0] },
    pointers: { side: 40, x: () => -28, y: () => -10, amounts: [0] },
  }[kind] };
  paint(pen, sample, { kind, colour, tiles: sample.tiles, amounts: sample.amounts });
}

