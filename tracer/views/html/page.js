"use strict";

const ROWS_LISTED = 1000;
const OUTPUT_SHOWN = 20000;

const byId = (id) => document.getElementById(id);
const run = JSON.parse(byId("data").textContent);
const shared = (position) => run.shared[position];
const rows = run.rows.map(
  ([who, what, file, line, tick, time, output, cells, changed, variables, tasks, queues, waiting]) =>
    ({ who, what, file, line, tick, time, output, cells, changed, variables, tasks, queues, waiting }),
);
const output = rows.map((row) => row.output).join("");
let printed = 0;
for (const row of rows) row.printed = printed += row.output.length;
const withFinding = new Set(run.findings.map(([position]) => position));
const body = document.querySelector("tbody");
const shown = { row: 0, file: null, firstListed: null };

function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function mark(parent, className, children) {
  for (const old of parent.querySelectorAll(`.${className}`)) old.classList.remove(className);
  for (const child of children) child?.classList.add(className);
}

function showSource(row) {
  const list = byId("source");
  if (shown.file !== row.file) {
    shown.file = row.file;
    const [path, lines] = run.sources[row.file];
    byId("file").textContent = path;
    list.replaceChildren();
    lines.forEach((text, at) => (list.appendChild(element("li", text)).dataset.line = at + 1));
  }
  const item = (line) => list.children[line - 1];
  const waiting = row.waiting.map(shared).filter(([file]) => file === row.file);
  mark(list, "waiting", waiting.map(([, line]) => item(line)));
  mark(list, "current", [item(row.line)]);
  const top = item(row.line)?.offsetTop ?? list.scrollTop + list.clientHeight / 2;
  if (top < list.scrollTop + 20 || top > list.scrollTop + list.clientHeight - 40) {
    list.scrollTop = top - list.clientHeight / 2;
  }
}

function showPairs(id, pairs) {
  const entry = ([name, text, style]) => [element("dt", name), element("dd", text, style)];
  byId(id).replaceChildren(...pairs.flatMap(entry));
}

function showOutput(row) {
  const [start, fresh] = [Math.max(row.printed - OUTPUT_SHOWN, 0), row.printed - row.output.length];
  const pane = byId("output");
  pane.replaceChildren(
    (start ? "…" : "") + output.slice(start, fresh),
    element("span", output.slice(Math.max(start, fresh), row.printed), "changed"),
  );
  pane.scrollTop = pane.scrollHeight;
}

function watched(row) {
  const style = (column) => (row.changed.includes(column) ? "changed" : "");
  return run.columns.map((name, column) => [name, shared(row.cells[column]), style(column)]);
}

function tableRow(row, position) {
  const line = document.createElement("tr");
  line.append(
    element("td", position + 1),
    ...(run.timed ? [element("td", shared(row.time))] : []),
    element("td", shared(row.who)),
    element("td", shared(row.what), withFinding.has(position) ? "words finding" : "words"),
    ...watched(row).map(([, text, style]) => element("td", text, style)),
    ...(output ? [element("td", row.output.trimEnd())] : []),
  );
  line.onclick = () => go(position);
  return line;
}

function showTable(position) {
  const first = position - (position % ROWS_LISTED);
  if (shown.firstListed !== first) {
    byId("part").value = shown.firstListed = first;
    const listed = rows.slice(first, first + ROWS_LISTED);
    body.replaceChildren(...listed.map((row, at) => tableRow(row, first + at)));
  }
  mark(body, "current", [body.children[position - first]]);
}

function go(wanted) {
  const position = (shown.row = Math.max(0, Math.min(wanted, rows.length - 1)));
  const row = rows[position];
  byId("who").textContent = shared(row.who);
  byId("what").textContent = shared(row.what);
  byId("position").textContent =
    `row ${position + 1}/${rows.length} · tick ${row.tick} · t=${shared(row.time)}`;
  byId("scrub").value = position + 1;
  byId("back").disabled = position === 0;
  byId("next").disabled = position === rows.length - 1;
  showSource(row);
  showPairs("state", [...watched(row).filter(([, text]) => text), ...row.variables.map(shared)]);
  showPairs("tasks", [...row.tasks, ...row.queues].map(shared));
  showOutput(row);
  showTable(position);
  rememberInAddress();
}

// Browsers refuse to change the address as often as a held key repeats.
let remembering;
function rememberInAddress() {
  clearTimeout(remembering);
  remembering = setTimeout(() => history.replaceState(null, "", `#${shown.row + 1}`), 200);
}

function followAddress() {
  go((parseInt(location.hash.slice(1), 10) || 1) - 1);
}

function fillIn() {
  for (const [text, isChanged] of run.parameters) {
    byId("parameters").append(element("span", text, isChanged ? "changed" : ""));
  }
  for (const note of run.notes) byId("notes").append(element("p", note));
  for (const [position, text] of run.findings) {
    byId("findings").appendChild(element("button", text)).onclick = () => go(position);
  }
  const headings = ["#", run.timed && "time", "who", "what happens", ...run.columns, output && "output"];
  const head = document.querySelector("thead").insertRow();
  head.append(...headings.filter(Boolean).map((heading) => element("th", heading)));
  for (let first = 0; first < rows.length; first += ROWS_LISTED) {
    const last = Math.min(first + ROWS_LISTED, rows.length);
    byId("part").add(new Option(`rows ${first + 1} to ${last}`, first));
  }
  byId("part").hidden = rows.length <= ROWS_LISTED;
  byId("scrub").max = rows.length;
}

function listen() {
  byId("back").onclick = () => go(shown.row - 1);
  byId("next").onclick = () => go(shown.row + 1);
  byId("scrub").oninput = (event) => go(event.target.value - 1);
  byId("part").onchange = (event) => go(Number(event.target.value));
  byId("theme").onclick = () => {
    const { dataset } = document.documentElement;
    const systems = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    dataset.theme = (dataset.theme ?? systems) === "dark" ? "light" : "dark";
  };
  addEventListener("hashchange", followAddress);
  addEventListener("keydown", (event) => {
    const moves = { ArrowLeft: shown.row - 1, ArrowRight: shown.row + 1, Home: 0, End: Infinity };
    if (event.key in moves && !(event.altKey || event.ctrlKey || event.metaKey || event.shiftKey)) {
      event.preventDefault();
      go(moves[event.key]);
    }
  });
}

fillIn();
listen();
followAddress();
