// Moves between rows, takes the keys, and starts the page.

const taskRows = new Map();

function isRowOf(task, position) {
  if (!taskRows.has(task)) taskRows.set(task, new Set(run.tasks[task].rows));
  return taskRows.get(task).has(position);
}

/** Gives the row that Back or Next leads to, or undefined at either end. */
function adjacentRow(direction) {
  if (view.followed === null) return rows[view.row + direction] && view.row + direction;
  const stops = run.tasks[view.followed].rows;
  return direction > 0 ? stops.find((at) => at > view.row) : stops.findLast((at) => at < view.row);
}

/** Moves as Back and Next do. While predicting, only this reveals further rows. */
function step(direction) {
  if (direction > 0 && openQuestion()) return answer(null);
  const goal = adjacentRow(direction) ?? view.row;
  if (goal > lastShown()) {
    advanceHorizon(goal);
    resetTable();
  }
  go(goal);
  // On a phone this brings the table into view. A wide window has nothing to scroll.
  scrollTo(0, document.querySelector("main").offsetTop);
}

function go(position) {
  view.row = Math.max(0, Math.min(position, lastShown()));
  show();
}

function toggleFollow(task) {
  view.followed = task === view.followed ? null : task;
  show();
}

const taskToFollow = () => view.followed ?? rows[view.row].task;

function showGuide() {
  const [row, task] = [rows[view.row], taskToFollow()];
  byId("who").textContent = shared(row.who);
  byId("what").textContent = shared(row.what);
  byId("what").className = findingRows.has(view.row) ? "finding" : "";
  byId("position").textContent =
    `row ${number(view.row + 1)}/${number(rows.length)} · tick ${number(row.tick)} · t=${shared(row.time)}`;
  byId("scrub").value = view.row + 1;
  byId("back").disabled = adjacentRow(-1) === undefined;
  byId("next").disabled = adjacentRow(1) === undefined && !openQuestion();
  const verb = view.followed === null ? "Follow" : "Stop following";
  Object.assign(byId("follow"), { disabled: task === null });
  byId("follow").textContent = `${verb} ${run.tasks[task]?.name ?? ""}`;
  byId("follow").setAttribute("aria-pressed", view.followed !== null);
}

function show() {
  for (const part of [showGuide, showQuestion, showMatches, showLanes, showPanes, showTable]) part();
  rememberInAddress();
}

// Browsers refuse to change the address as often as a held key repeats, and in a notebook's frame.
let remembering;
function rememberInAddress() {
  clearTimeout(remembering);
  if (location.protocol === "about:") return;
  const fragment = view.horizon === null ? `#${view.row + 1}` : "#predict";
  remembering = setTimeout(() => history.replaceState(null, "", fragment), 200);
}

function followAddress() {
  go((parseInt(location.hash.slice(1), 10) || 1) - 1);
  if (location.hash === "#predict" && view.horizon === null) togglePredict();
}

function buildHeader() {
  for (const [text, isChanged] of run.parameters) {
    byId("parameters").append(element("span", isChanged ? "changed" : "", text), " ");
  }
  for (const [position, text] of run.findings) {
    const [headline, ...evidence] = text.split("\n");
    const link = button("", () => go(position), `Go to row ${number(position + 1)}`);
    const summary = element("summary", "", element("b", "finding", headline), " ", link);
    byId("findings").append(element("details", "", summary, element("pre", "", evidence.join("\n"))));
  }
  const [first, ...rest] = run.docstring.map((paragraph) => element("p", "", paragraph));
  if (rest.length) byId("about").append(element("details", "", element("summary", "", ...first.childNodes), ...rest));
  else if (first) byId("about").append(first);
  byId("notes").append(...run.notes.map((note) => element("p", "", note)));
  byId("scrub").max = rows.length;
}

function buildKey() {
  fillList("terms", Object.entries(run.terms));
  const sample = (activity) => element("div", "track", element("span", `mark ${activity}`));
  fillList("lane-marks", Object.entries(run.lane_marks).map(([name, text]) => [sample(name), text]));
}

function toggleTheme() {
  const { dataset } = document.documentElement;
  const systems = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  dataset.theme = (dataset.theme ?? systems) === "dark" ? "light" : "dark";
}

const KEYS = {
  ArrowLeft: () => step(-1),
  ArrowRight: () => step(1),
  Home: () => go(0),
  End: () => go(Infinity),
  "/": () => byId("search").select(),
  n: () => goToMatch(view.row + 1, 1),
  N: () => goToMatch(view.row - 1, -1),
  f: () => toggleFollow(taskToFollow()),
  p: togglePredict,
  "?": () => byId("key").showModal(),
  ...Object.fromEntries([1, 2, 3, 4].map((choice) => [choice, () => answer(choice - 1)])),
};

function listen() {
  const clicks = { back: "ArrowLeft", next: "ArrowRight", follow: "f", "predict-mode": "p", "open-key": "?" };
  for (const [id, key] of Object.entries(clicks)) byId(id).onclick = KEYS[key];
  byId("theme").onclick = toggleTheme;
  byId("scrub").oninput = (event) => go(event.target.value - 1);
  listenToSearch();
  addEventListener("hashchange", followAddress);
  addEventListener("keydown", (event) => {
    const isBrowsers = event.altKey || event.ctrlKey || event.metaKey;
    const isTyping = event.target === byId("search") || byId("key").open;
    if (!Object.hasOwn(KEYS, event.key) || isBrowsers || isTyping) return;
    event.preventDefault();
    KEYS[event.key]();
  });
  addEventListener("beforeprint", () => {
    buildListing();
    const closed = document.querySelectorAll("details:not([open])");
    for (const details of closed) details.open = true;
    addEventListener("afterprint", () => closed.forEach((each) => (each.open = false)), { once: true });
  });
}

for (const build of [buildHeader, buildKey, buildTable, buildLanes, buildTabs, resetTable, listen]) build();
followAddress();
