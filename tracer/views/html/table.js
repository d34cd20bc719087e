// The table. It is cut into blocks, and only those near the window hold rows, so any length scrolls.

const BLOCK = 50;
const ESTIMATED_ROW_HEIGHT = 25;
/** Longer text wraps. The fewer the watched values, the more room each gets. */
const WIDEST = { who: 18, value: Math.max(22, Math.floor(44 / run.columns.length)) };

const scroller = byId("rows");
const table = scroller.firstElementChild;
const findingRows = new Set(run.findings.map(([position]) => position));
const blocks = [];
const filled = new Set();
const nearWindow = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) {
      if (isIntersecting) fill(target);
      else empty(target);
    }
  },
  { root: scroller, rootMargin: "1200px" },
);

/** The columns, each as `[heading, className, widest, text of a row]`. */
const tableColumns = [
  ["#", "number", Infinity, (_, position) => String(position + 1)],
  ["who", "who", WIDEST.who, (row) => shared(row.who)],
  ["what happens", "what", 0, (row) => shared(row.what)],
  run.timed && ["time", "time", Infinity, (row) => shared(row.time)],
  ...run.columns.map(([name], at) => [name, "value", WIDEST.value, (row) => shared(row.cells[at])]),
].filter(Boolean);

function tableRow(position) {
  const row = rows[position];
  const values = watched(row).values();
  const cells = tableColumns.map(([, kind, , textOf]) => {
    const [, text, style = ""] = kind === "value" ? values.next().value : [, textOf(row, position)];
    const hasFinding = kind === "what" && findingRows.has(position);
    return element("td", `${kind} ${hasFinding ? "finding" : style}`, text);
  });
  const line = element("tr", "", ...cells);
  const printed = row.output.replace(/\n$/, "");
  if (printed) line.querySelector(".what").append(element("div", "printed", printed));
  line.position = position;
  return markRow(line);
}

function markRow(line) {
  const { classList, position } = line;
  classList.toggle("current", position === view.row);
  classList.toggle("match", view.matches.has(position));
  classList.toggle("aside", view.followed !== null && !isRowOf(view.followed, position));
  return line;
}

const sizeOf = (block) => Math.max(Math.min(BLOCK, lastShown() + 1 - block.first), 0);

function fill(block) {
  if (filled.has(block)) return;
  filled.add(block);
  block.replaceChildren(...Array.from({ length: sizeOf(block) }, (_, at) => tableRow(block.first + at)));
}

/** Replaces a block's rows by a spacer of their height. The present row's block stays. */
function empty(block) {
  if (!filled.has(block) || block === blocks[Math.floor(view.row / BLOCK)]) return;
  filled.delete(block);
  putSpacer(block, block.offsetHeight);
}

function putSpacer(block, height) {
  const spacer = element("tr", "spacer");
  spacer.style.height = `${height}px`;
  block.replaceChildren(spacer);
}

/** Sizes the columns from all the rows, so that they stay put as blocks come and go. */
function buildTable() {
  const heading = table.tHead.insertRow();
  let total = 0;
  for (const [name, kind, widest, textOf] of tableColumns) {
    const longest = rows.reduce((most, row, at) => Math.max(most, textOf(row, at).length), name.length);
    const width = Math.min(longest, widest);
    heading.append(element("th", kind, name));
    heading.lastChild.style.setProperty("--characters", width);
    if (kind === "number" || kind === "who") table.style.setProperty(`--${kind}`, `${width + 2}ch`);
    else if (kind !== "what") total += width + 2;
  }
  table.style.setProperty("--characters", total);
  for (let first = 0; first < rows.length; first += BLOCK) {
    blocks.push(Object.assign(table.createTBody(), { first }));
  }
  table.onclick = (event) => {
    const position = event.target.closest("tr")?.position;
    if (position !== undefined) go(position);
  };
  addEventListener("beforeprint", () => blocks.forEach(fill));
  addEventListener("afterprint", resetTable);
}

/** Draws the rows afresh, as is needed when predicting hides or reveals some. */
function resetTable() {
  filled.clear();
  nearWindow.disconnect();
  for (const block of blocks) {
    putSpacer(block, sizeOf(block) * ESTIMATED_ROW_HEIGHT);
    if (sizeOf(block)) nearWindow.observe(block);
  }
  showTable();
}

function showTable() {
  const at = Math.floor(view.row / BLOCK);
  // The neighbours are filled too, or the row would shift when they take their true height.
  blocks.slice(Math.max(at - 1, 0), at + 2).forEach(fill);
  for (const block of filled) [...block.rows].forEach(markRow);
  reveal(scroller, blocks[at].rows[view.row % BLOCK], table.tHead.offsetHeight);
}
