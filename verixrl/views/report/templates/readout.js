// The numbers of the states on the tile under the cursor.
const MAX_BUTTONS = 8;

function summary(texts) {
  const distinct = [...new Set(texts)];
  if (distinct.length === 1) return distinct[0] || "";
  const given = distinct.filter(Boolean).sort((one, other) => numberIn(one) - numberIn(other));
  if (given.length === 1) return `${given[0]}, in some of them`;
  if (!given.some((text) => Number.isNaN(numberIn(text)))) return `${given[0]} to ${given.at(-1)}`;
  return given.length > 3 ? "differs between them" : given.join(" or ");
}

function placesOf(marks, tile) {
  const places = [];
  for (let at = marks.tiles.indexOf(tile); at >= 0; at = marks.tiles.indexOf(tile, at + 1)) places.push(at);
  return places;
}

function describe(map) {
  const { scene, chooser, cursor: tile } = map;
  const { axes, lows, block, ground } = scene;
  const located = (position) => position.flatMap((at, axis) => (axes[axis] ? [`${axes[axis]} ${at}`] : []));
  const nature = { start: (scene.marks_starts || !scene.variables.length) && scene.starts.includes(tile), goal: scene.goals.includes(tile), [scene.hazard]: ground[tile] === HOLE, [scene.wall]: ground[tile] === WALL };
  const title = [...located(map.place(tile).map((at, axis) => lows[axis] + at * block)), ...Object.keys(nature).filter((word) => nature[word])];
  const [list, links] = [element("dl"), element("div")];
  const add = (name, text) => text && list.append(element("dt", name), element("dd", text));
  const link = (text, slice) => links.append(button(text, () => map.jump(tile, chooser.slices[slice])));
  const readouts = [scene.readout, map.overlay?.readout].filter(Boolean);
  const present = [...new Set(readouts.flatMap((each) => (each.slices ? placesOf(each, tile).map((place) => each.slices[place]) : [])))];
  const chosen = present.filter((slice) => chooser.matches[slice]);
  if (chosen.length === 1) add("with", chooser.describe(chosen[0]));
  else if (chosen.length) add("states", `${chosen.length} on this tile`);
  else if (present.length) add("states", "none with the chosen values");
  for (const readout of readouts) {
    const rows = placesOf(readout, tile).filter((place) => chooser.holds(readout, place));
    if (readout.positions && rows.length === 1) add(readout.title, located(readout.positions.map((each) => each[rows[0]])).join(", "));
    for (const [name, texts] of rows.length ? readout.columns : []) add(name, summary(rows.map((row) => texts[row])));
  }
  const path = map.overlay?.layers.find((layer) => layer.kind === "path");
  const steps = path ? placesOf(path, tile) : [];
  add("step of the path", steps.filter((step) => chooser.holds(path, step)).slice(0, MAX_BUTTONS).join(", "));
  for (const step of steps.filter((each) => path.slices && (chosen.length > 1 || !chooser.holds(path, each))).slice(-MAX_BUTTONS)) link(`Show step ${step}`, path.slices[step]);
  if (!links.children.length && present.length && !chosen.length) link("Show the nearest", chooser.nearest(present));
  else if (!links.children.length && chosen.length > 1 && chosen.length <= MAX_BUTTONS) {
    const differing = [...chooser.variables.keys()].filter((at) => new Set(chosen.map((slice) => chooser.slices[slice][at])).size > 1);
    for (const slice of chosen) link(chooser.describe(slice, differing), slice);
  }
  const box = document.getElementById("readout");
  const unpin = map.pinned ? [button("Unpin", () => map.pin(tile, false))] : [];
  if (box.contains(document.activeElement)) map.canvas.focus({ preventScroll: true });
  box.classList.toggle("pinned", map.pinned);
  box.replaceChildren(...unpin, element("p", title.join(", ")), list, links);
}

