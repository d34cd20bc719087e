// The lanes: a timeline of the run. Each of its columns stands for one row or for several.

/** Gives the column that holds a row. */
const columnOf = (position) => run.lane_columns.findLastIndex((first) => first <= position);

function laneTrack(stretches, draw) {
  const track = element("div", "track");
  for (const [length, ...content] of stretches) {
    track.appendChild(draw(...content)).style.flexGrow = length;
  }
  track.onclick = (event) => {
    const { left, width } = track.getBoundingClientRect();
    const column = Math.floor(((event.clientX - left) / width) * run.lane_columns.length);
    go(run.lane_columns[column] ?? rows.length - 1);
  };
  return track;
}

function buildLanes() {
  const counts = laneTrack(run.in_flight, (count) => element("span", "count", String(count)));
  byId("lanes").append(element("span", "muted", "in flight"), counts);
  for (const { name, first_row, stretches } of run.lanes) {
    const track = laneTrack(stretches, (activity, task, label) => {
      const mark = element("span", `mark ${activity}`, label && element("b", "", label));
      return Object.assign(mark, { title: activity && `${task} ${run.lane_marks[activity]}` });
    });
    byId("lanes").append(Object.assign(element("span", "label", name), { first_row }), track);
  }
  if (run.more_lanes) byId("lanes").append(element("span", "muted", `${number(run.more_lanes)} more`));
}

function showLanes() {
  const { style } = byId("lanes");
  const total = run.lane_columns.length;
  // While predicting, a column is shown only if all of its rows are.
  const shown = lastShown() === rows.length - 1 ? total : columnOf(lastShown() + 1);
  style.setProperty("--cursor", `${(100 * (columnOf(view.row) + 0.5)) / total}%`);
  style.setProperty("--hidden", `${100 - (100 * shown) / total}%`);
  for (const label of byId("lanes").querySelectorAll(".label")) {
    label.hidden = label.nextSibling.hidden = label.first_row > lastShown();
  }
}
