// The panes that show the present row: source, state, tasks, queues and output.

const OUTPUT_SHOWN = 20000;

const sourceView = { file: null, isPredicting: null, marked: [] };

function sourceLines(file, isPredicting) {
  const { lines, docstring, changed } = run.sources[file];
  return lines.map((spans, at) => {
    const isHidden = isPredicting && docstring[0] <= at + 1 && at + 1 < docstring[1];
    if (isHidden) spans = at + 1 === docstring[0] ? [[run.hidden_docstring, "muted"]] : [];
    const code = spans.map(([text, role]) => (role ? element("span", role, text) : text));
    const note = changed[at + 1] ? [element("span", "changed", ` ◂ this run: ${changed[at + 1]}`)] : [];
    const item = element("li", "", element("code", "", ...code, ...note));
    item.dataset.line = at + 1;
    // A wrapped line hangs under its own start, unless that would leave it no room.
    item.style.setProperty("--hang", `${Math.min(item.textContent.search(/\S|$/), 16) + 2}ch`);
    return item;
  });
}

function showSource(row) {
  const [list, isPredicting] = [byId("source"), view.horizon !== null];
  const file = row.line ? row.file : (sourceView.file ?? 0);
  if (sourceView.file !== file || sourceView.isPredicting !== isPredicting) {
    Object.assign(sourceView, { file, isPredicting });
    byId("file").textContent = run.sources[file].path;
    list.replaceChildren();
    for (const item of sourceLines(file, isPredicting)) list.append(item);
  }
  for (const item of sourceView.marked.splice(0)) {
    item.className = "";
    delete item.firstChild.dataset.waiting;
  }
  const mark = (line, className) => {
    const item = list.children[line - 1];
    item?.classList.add(className);
    if (item) sourceView.marked.push(item);
    return item;
  };
  for (const [name, , status, , taskFile, line] of row.tasks.map(shared)) {
    if (taskFile !== file || !["ready", "waiting"].includes(status)) continue;
    const { dataset } = mark(line, "waiting")?.firstChild ?? { dataset: {} };
    dataset.waiting = dataset.waiting ? `${dataset.waiting}, ${name}` : name;
  }
  const current = mark(row.line, "current");
  if (current) reveal(list, current);
}

function showTasks(row) {
  const entries = row.tasks.map(shared).map(([name, words, status, task]) => {
    const follow = button(task === row.task ? "name acting" : "name", () => toggleFollow(task), name);
    follow.title = "Follow this task";
    follow.setAttribute("aria-pressed", task === view.followed);
    return [follow, words, status];
  });
  if (row.more_tasks) entries.push(["…", `${number(row.more_tasks)} more`]);
  fillList("tasks", hidesQueues() ? [["tasks", "hidden until you answer", "muted"]] : entries);
  const acting = byId("tasks").querySelector(".acting");
  if (acting) reveal(byId("tasks"), acting);
}

function showQueues(row) {
  const entries = row.queues.map(shared).map(([name, ...jobs]) => {
    const isStack = name === run.call_stack;
    const items = jobs.map((job) => element("span", isStack ? "call" : "job", shared(job)));
    return jobs.length ? [name, element("div", "", ...items)] : [name, "empty", "muted"];
  });
  fillList("queues", hidesQueues() ? [["queues", "hidden until you answer", "muted"]] : entries);
}

function showOutput(row) {
  const [start, fresh] = [Math.max(row.printed - OUTPUT_SHOWN, 0), row.printed - row.output.length];
  const pane = byId("output");
  pane.replaceChildren(
    (start ? "…" : "") + output.slice(start, fresh),
    element("span", "changed", output.slice(Math.max(start, fresh), row.printed)),
  );
  pane.scrollTop = pane.scrollHeight;
}

function showPanes() {
  const row = rows[view.row];
  const values = watched(row).filter(([, text], column) => text && !run.columns[column][1]);
  fillList("state", [...values, ...row.variables.map(shared)]);
  showQueues(row);
  showSource(row);
  showTasks(row);
  showOutput(row);
}

/** A narrow window has room for one pane, which a row of tabs chooses. */
function buildTabs() {
  const panes = [...document.querySelectorAll(".pane")];
  const choose = (chosen) => {
    panes.forEach((pane, at) => {
      pane.classList.toggle("chosen", pane === chosen);
      byId("tabs").children[at].setAttribute("aria-pressed", pane === chosen);
    });
    showPanes();
  };
  byId("tabs").append(...panes.map((pane) => button("", () => choose(pane), pane.dataset.tab)));
  choose(panes[0]);
}

/** Paper gets every source file whole, where the screen shows a part of one. */
function buildListing() {
  const listing = Object.entries(run.sources).flatMap(([file, { path }]) => [
    element("h2", "", path),
    element("ol", "source", ...sourceLines(file, view.horizon !== null)),
  ]);
  byId("listing").replaceChildren(...listing);
}
