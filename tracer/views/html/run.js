// The run as page_data.py wrote it, what the reader has done to the view, and DOM helpers.

const byId = (id) => document.getElementById(id);
const run = JSON.parse(byId("data").textContent);
const shared = (position) => run.shared[position];
const rows = run.rows.map((values) =>
  Object.fromEntries(run.row_fields.map((field, at) => [field, values[at]])),
);
const output = rows.map((row) => row.output).join("");
rows.reduce((printed, row) => (row.printed = printed + row.output.length), 0);

const view = {
  row: 0,
  /** The number of the task that Back and Next keep to, or null. */
  followed: null,
  /** While predicting, the last row that may be shown. Otherwise null. */
  horizon: null,
  /** The question after the horizon, until it is answered. */
  question: null,
  /** The rows that match the search. */
  matches: new Set(),
};

const lastShown = () => view.horizon ?? rows.length - 1;
const hidesQueues = () => Boolean(view.question?.hides_queues);
const number = (value) => value.toLocaleString("en");

/** Makes an element. Strings among its children stay text. */
function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function button(className, onclick, ...children) {
  return Object.assign(element("button", className, ...children), { onclick });
}

/** Fills a description list from `[term, description, className]` entries. */
function fillList(id, entries) {
  const pair = ([term, text, style = ""]) => [element("dt", "", term), element("dd", style, text)];
  byId(id).replaceChildren(...entries.flatMap(pair));
}

/** Scrolls `pane`, and never the page around it, until `child` shows below the first `top` pixels. */
function reveal(pane, child, top = 0) {
  const [outer, inner] = [pane.getBoundingClientRect(), child.getBoundingClientRect()];
  const room = pane.clientHeight - top - inner.height;
  const offset = inner.top - outer.top - top;
  const margin = Math.max(Math.min(room / 4, 50), 0);
  if (offset < margin || offset > room - margin) pane.scrollTop += offset - Math.max(room / 2, 0);
}

/** Gives a row's watched values as `[name, text, className]`. */
function watched(row) {
  return run.columns.map(([name, isQueue], column) =>
    isQueue && hidesQueues()
      ? [name, "?"]
      : [name, shared(row.cells[column]), row.changed.includes(column) ? "changed" : ""],
  );
}
