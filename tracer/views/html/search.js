// Search: the rows whose words, changed values, local variables or output hold a text.

function searchableText(row) {
  const changed = row.changed.map((at) => [run.columns[at][0], shared(row.cells[at])]);
  const values = [...changed, ...row.variables.map(shared)].map((pair) => pair.join(" = "));
  return [`${shared(row.who)} ${shared(row.what)}`, ...values, row.output].join("\n").toLowerCase();
}

function findMatches() {
  const wanted = byId("search").value.trim().toLowerCase();
  view.matches.clear();
  for (let position = 0; wanted && position <= lastShown(); position++) {
    const row = rows[position];
    if ((row.searchable ??= searchableText(row)).includes(wanted)) view.matches.add(position);
  }
}

/** Goes to the nearest match from row `start` on in a direction, and round the end if need be. */
function goToMatch(start, direction) {
  findMatches();
  const matches = direction > 0 ? [...view.matches] : [...view.matches].reverse();
  go(matches.find((position) => (position - start) * direction >= 0) ?? matches[0] ?? view.row);
}

function showMatches() {
  const [total, at] = [view.matches.size, [...view.matches].indexOf(view.row)];
  const count = at < 0 ? `${number(total)} found` : `${number(at + 1)} of ${number(total)}`;
  byId("matches").textContent = byId("search").value.trim() && count;
}

function listenToSearch() {
  byId("search").oninput = () => goToMatch(view.row, 1);
  byId("search").onkeydown = (event) => {
    const direction = event.shiftKey ? -1 : 1;
    if (event.key === "Enter") goToMatch(view.row + direction, direction);
    if (event.key === "Escape") byId("search").blur();
  };
}
