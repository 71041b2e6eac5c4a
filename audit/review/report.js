// Filters the report's events. A run's text only ever reaches the page through textContent.
'use strict';

const [TIME, RUN, KIND, VERDICT, , PID] = Array(6).keys();
const PAGE = 200;
const FIELDS = ['text', 'kind', 'verdict'];

const element = (id) => document.getElementById(id);
const events = JSON.parse(element('data').textContent).map(({ cells }) => ({
  cells,
  text: cells.join('\n').toLowerCase(),
}));
let period = null;
let limit = PAGE;

function row({ cells }) {
  const line = document.createElement('tr');
  if (cells[VERDICT] === 'deny' || cells[VERDICT] === 'kill') line.className = 'bad';
  cells.forEach((text, column) => {
    const cell = line.insertCell();
    if (column === TIME) text = text.slice(0, 23).replace('T', ' ');
    if (column === RUN) text = text.slice(0, 8);
    if (column === PID) cell.className = 'number';
    cell.textContent = text;
  });
  return line;
}

function draw() {
  const [text, kind, verdict] = FIELDS.map((id) => element(id).value);
  const words = text.toLowerCase().split(' ');
  const matches = events.filter(
    (event) =>
      (!kind || event.cells[KIND] === kind) &&
      (!verdict || event.cells[VERDICT] === verdict) &&
      (!period || (event.cells[TIME] >= period.from && event.cells[TIME] < period.to)) &&
      words.every((word) => event.text.includes(word)),
  );
  element('events').tBodies[0].replaceChildren(...matches.slice(0, limit).map(row));
  element('shown').textContent = `${matches.length} of ${events.length} lines match`;
  element('more').hidden = matches.length <= limit;
  element('period').hidden = !period;
  element('period').textContent = period ? `Clear ${period.from} to ${period.to}` : '';
}

function refilter() {
  limit = PAGE;
  draw();
}

// A link such as #verdict=deny&text=ssh opens the page with those filters.
function followLink() {
  const wanted = new URLSearchParams(location.hash.slice(1));
  for (const id of FIELDS) element(id).value = wanted.get(id) ?? '';
  refilter();
  if (location.hash) element('list').scrollIntoView();
}

for (const id of FIELDS) element(id).addEventListener('input', refilter);
element('more').addEventListener('click', () => {
  limit += 5 * PAGE;
  draw();
});
element('period').addEventListener('click', () => {
  period = null;
  refilter();
});
element('chart').addEventListener('click', ({ target }) => {
  if (!target.dataset.from) return;
  period = target.dataset;
  refilter();
  element('list').scrollIntoView();
});
window.addEventListener('hashchange', followLink);
followLink();
