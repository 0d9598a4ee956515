// Choosing an option or an explanation shows its panels, and its overlay on the map.
const radios = all('input[name="choice"]');
const listeners = [];

function choose(place) {
  if (radios[place]) radios[place].checked = true;
  for (const panel of all("[data-panel]")) panel.hidden = Number(panel.dataset.panel) !== place;
  for (const listener of listeners) listener(place);
}

radios.forEach((radio, place) => {
  radio.addEventListener("change", () => choose(place));
  radio.closest("tr").addEventListener("click", () => radio.checked || choose(place));
});

const packed = document.getElementById("map-data");
if (packed) {
  readTheme();
  const scene = await unpacked(packed.textContent);
  const map = new TileMap(document.getElementById("map"), scene);
  const playButton = document.getElementById("play");
  const player = playButton && new RunPlayer(map, playButton, document.getElementById("tally"));
  listeners.push((place) => {
    map.overlay = scene.overlays[place];
    map.draw();
    player?.clear();
  });
  for (const each of all("[data-zoom]")) each.addEventListener("click", () => map.magnify(Number(each.dataset.zoom)));
  const [names, held] = [scene.variables.map(({ name }) => name), new Set(scene.slices.map(String))];
  const isHeld = (state) => held.has(String(names.map((name) => state.get(name))));
  linkStates([...scene.axes.filter(Boolean), ...names], isHeld, (state) => map.show(state));
  new IntersectionObserver((changes) => {
    document.getElementById("readout").classList.toggle("near", changes.at(-1).isIntersecting);
  }).observe(map.canvas);
  const paintKey = () => all(".layers").forEach((legend, place) => {
    all(".swatch", legend).forEach((swatch, at) => paintSwatch(swatch, scene.overlays[place].layers[at]));
  });
  paintKey();
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
    readTheme();
    paintKey();
    map.draw();
  });
  all(".layers").forEach((legend) => {
    legend.addEventListener("change", ({ target }) => {
      for (const box of all(`[data-layer="${target.dataset.layer}"]`)) box.checked = target.checked;
      map.hiddenLayers[target.checked ? "delete" : "add"](Number(target.dataset.layer));
      map.draw();
    });
  });
}
choose(Math.max(0, radios.findIndex((radio) => radio.checked)));
document.body.dataset.ready = "";
