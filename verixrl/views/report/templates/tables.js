// Tables sort by any column, and a table that is too wide stacks each row's cells instead.
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const element = (tag, text = "") => Object.assign(document.createElement(tag), { textContent: text });
const button = (text, onclick) => Object.assign(element("button", text), { type: "button", onclick });
const numberIn = (text) => Number(text.replace(/[,%+]/g, "").replace(/^(-?)inf$/, "$1Infinity") || NaN);

function sortRows(table, heading) {
  const sign = heading.getAttribute("aria-sort") === "descending" ? 1 : -1;
  for (const other of all("[aria-sort]", table)) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const text = (row) => {
    const cell = row.cells[heading.cellIndex];
    return cell.querySelector("data")?.value ?? cell.textContent.trim();
  };
  const order = (one, other) => numberIn(one) - numberIn(other) || one.localeCompare(other, "en", { numeric: true });
  table.tBodies[0].append(...[...table.tBodies[0].rows].sort((one, other) => sign * order(text(one), text(other))));
}

for (const table of all("table:has(thead)")) {
  const headings = all("th", table);
  for (const cell of all("td", table)) cell.dataset.label = headings[cell.cellIndex].textContent;
  if (table.matches(".sortable")) {
    for (const heading of headings) heading.replaceChildren(button(heading.textContent, () => sortRows(table, heading)));
  }
  let room = 0;
  const fit = () => {
    if (room === (room = table.parentElement.clientWidth)) return;
    table.classList.remove("stacked");
    table.classList.toggle("stacked", table.offsetWidth > table.parentElement.clientWidth + 1);
  };
  new ResizeObserver(() => requestAnimationFrame(fit)).observe(table.parentElement);
  fit();
}

// Calls `show` with a row's state when the row is chosen. Names and values are written "(a, b)".
function linkStates(needed, isHeld, show) {
  const parts = (text) => text.slice(1, -1).split(", ");
  for (const table of all("[data-variables]")) {
    const names = parts(table.dataset.variables);
    if (!needed.every((name) => names.includes(name))) continue;
    for (const row of table.tBodies[0].rows) {
      const state = new Map(parts(row.dataset.state).map((text, at) => [names[at], Number({ true: 1, false: 0 }[text] ?? text)]));
      if (!isHeld(state)) continue;
      row.cells[0].replaceChildren(Object.assign(button(row.cells[0].textContent, null), { title: "Show this state on the map" }));
      row.classList.add("linked");
      row.addEventListener("click", () => {
        for (const other of all("tr[aria-current]")) other.removeAttribute("aria-current");
        row.setAttribute("aria-current", "true");
        show(state);
      });
    }
  }
}

