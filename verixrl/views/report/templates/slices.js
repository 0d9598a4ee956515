// The variables that the axes leave out. The reader gives each a value, or leaves it open (null).
class SliceChooser {
  constructor({ variables, slices, opening, facing, pieces }, onChange) {
    Object.assign(this, { variables, slices, facing, pieces });
    this.boxes = all("[data-variable]");
    this.boxes.forEach((box, column) => {
      const values = [...new Set(slices.map((slice) => slice[column]))].sort((one, other) => one - other);
      for (const value of values) box.add(new Option(this.word(column, value), value));
      box.addEventListener("change", () => {
        this.vary(column, box.value === "" ? null : Number(box.value));
        onChange();
      });
    });
    this.choose(slices[opening] ?? variables.map(() => null));
  }

  word(column, value) {
    if (column === this.facing?.column) return `${value} ${"→↘↓↙←↖↑↗"[this.facing.directions[value]]}\ufe0e`;
    return String(this.variables[column].boolean ? Boolean(value) : value);
  }

  describe(slice, columns = [...this.variables.keys()]) {
    return columns.map((column) => `${this.variables[column].name}=${this.word(column, this.slices[slice][column])}`).join(", ");
  }

  misses(slice, values = this.values) {
    return values.filter((value, column) => value !== null && value !== this.slices[slice][column]).length;
  }

  nearest(candidates, values = this.values) {
    return candidates.reduce((best, each) => (this.misses(each, values) < this.misses(best, values) ? each : best));
  }

  choose(values) {
    this.values = values;
    this.matches = this.slices.map((_, slice) => !this.misses(slice));
    this.boxes.forEach((box, column) => { box.value = values[column] ?? ""; });
  }

  // Not every combination exists, so the other variables change as little as they must.
  vary(column, value) {
    const wanted = this.values.with(column, value);
    const candidates = [...this.slices.keys()].filter((slice) => value === null || this.slices[slice][column] === value);
    const found = this.slices[this.nearest(candidates, wanted)];
    this.choose(wanted.map((each, at) => (each === null ? null : found[at])));
  }

  holds(marks, place) {
    return !marks.slices || this.matches[marks.slices[place]];
  }

  // The marks of the chosen states. A path runs through many slices, and is always whole.
  filter(marks) {
    if (!marks.slices || marks.kind === "path") return marks;
    const kept = (list) => list?.filter((_, place) => this.holds(marks, place));
    return { ...marks, tiles: kept(marks.tiles), amounts: kept(marks.amounts), chances: kept(marks.chances), slices: kept(marks.slices) };
  }

  direction(values = this.values) {
    return this.facing?.directions[values[this.facing.column]];
  }

  // Each other piece whose position is chosen, with null along an axis that it has no variable for.
  placed() {
    return this.pieces
      .filter(({ columns, absent }) => columns.every((at) => at === null || this.values[at] !== null) && !absent.some((at) => this.values[at]))
      .map(({ name, columns }) => ({ name, position: columns.map((at) => this.values[at] ?? null) }));
  }
}

