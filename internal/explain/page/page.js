"use strict";

// Recorded text only ever enters the page as text nodes, through el().
const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const paired = data.takes.length > 1;
const state = { row: -1, raw: false };

// visible spells out the characters that would hide or reorder text.
const visible = (text) =>
  text.replace(/\r(?!\n)|[\0-\x08\v\f\x0e-\x1f\x7f-\x9f\p{Bidi_Control}]/gu, (c) => "\\u" + c.charCodeAt(0).toString(16).padStart(4, "0"));

function el(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  for (const child of children.flat()) if (child) node.append(typeof child === "string" ? visible(child) : child);
  return node;
}

function place(node, style) {
  Object.assign(node.style, style);
  return node;
}

const duration = (ms) => (ms >= 1000 ? (ms / 1000).toFixed(1) + " s" : ms + " ms");
const letter = (side) => paired && el("span", "letter", "AB"[side]);

// Statuses, worst first, each with a mark so that colour is never the only sign.
const marks = { failed: "✕", cancelled: "■", retried: "↻", completed: "✓", skipped: "–", unknown: "·" };
const worst = (statuses) => Object.keys(marks).find((status) => statuses.includes(status)) ?? "unknown";

function statusOf(step) {
  return step?.status === "completed" && step.attempts.some((a) => a.failed) ? "retried" : step?.status || "unknown";
}

function mark(status) {
  const node = el("span", "mark " + status, marks[worst([status])]);
  return Object.assign(node, { role: "img", ariaLabel: status, title: status });
}

// The header.

function drawHeader() {
  document.title = visible(data.takes.map((take) => take.name).join(" → ")) + " · retake";
  data.takes.forEach((take, side) => {
    const error = take.error && Object.assign(el("span", "error clip", take.error), { title: take.error });
    $("takes").append(el("div", "take", letter(side), el("b", "clip", take.name), el("span", "facts clip", take.summary), error));
  });
  if (data.first >= 0) {
    $("first").append(el("div", "clip", "First divergence: " + data.rows[data.first].name));
    Object.assign($("first"), { hidden: false, title: data.summary, onclick: () => select(data.first) });
  }
}

function toggleTheme() {
  const root = document.documentElement;
  const current = root.dataset.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  root.dataset.theme = current === "dark" ? "light" : "dark";
}

// The graph: each task stands one column to the right of the last that it needs.

const nodes = new Map();

function drawGraph() {
  const [width, height, gapX, gapY, margin] = [168, 46, 44, 12, 14];
  const columns = [], spots = new Map();
  for (const task of data.graph) {
    const column = Math.max(-1, ...(task.needs ?? []).map((id) => spots.get(id)?.column ?? -1)) + 1;
    spots.set(task.id, { column, rank: (columns[column] ??= []).push(task) - 1 });
  }
  const tallest = Math.max(...columns.map((column) => column.length));
  for (const spot of spots.values()) {
    spot.x = margin + spot.column * (width + gapX);
    spot.y = margin + (spot.rank + (tallest - columns[spot.column].length) / 2) * (height + gapY);
  }
  const svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  const canvas = el("div", "", svg);
  const rowsOf = Map.groupBy(data.rows.keys(), (i) => data.rows[i].group);
  for (const task of data.graph) {
    const to = spots.get(task.id), rows = rowsOf.get(task.id) ?? [];
    for (const from of (task.needs ?? []).map((id) => spots.get(id)).filter(Boolean)) {
      const [x1, y1, x2, y2] = [from.x + width, from.y + height / 2, to.x, to.y + height / 2];
      // An edge that skips a column bows, so as not to hide behind the nodes between.
      const bow = to.column - from.column > 1 && y1 === y2 ? height * 0.95 : 0;
      const path = svg.appendChild(document.createElementNS(svg.namespaceURI, "path"));
      path.setAttribute("d", `M${x1} ${y1}C${x1 + gapX / 2} ${y1 + bow} ${x2 - gapX / 2} ${y2 + bow} ${x2} ${y2}`);
    }
    const statuses = data.takes.map((_, side) => worst(rows.map((i) => statusOf(data.rows[i].sides[side]))));
    const unrun = statuses.find((status) => status === "skipped" || status === "unknown");
    const status = worst(statuses) === "completed" && unrun ? unrun : worst(statuses);
    const facts = el("span", "facts", statuses.map(mark), task.verb, rows.includes(data.first) && el("span", "badge first diverged", "diverges"));
    const node = el("button", "node " + status, el("b", "clip", task.id), facts);
    Object.assign(node, { title: task.id, disabled: rows.length === 0, onclick: () => select(rows.find(isProblem) ?? rows[0]) });
    nodes.set(task.id, canvas.appendChild(place(node, { left: to.x + "px", top: to.y + "px", width: width + "px", height: height + "px" })));
  }
  const size = (count, each, gap) => 2 * margin + count * (each + gap) - gap + "px";
  $("graph").append(place(canvas, { width: size(columns.length, width, gapX), height: size(tallest, height, gapY) }));
  $("graph").hidden = false;
}

// The timeline.

const lines = [], groups = [];
const attemptsOf = (row) => row.sides.flatMap((step) => step?.attempts ?? []);
const greatest = (measure) => data.rows.flatMap((row) => row.sides).reduce((most, step) => Math.max(most, step?.attempts.length ? measure(step.attempts) : 0), 0);
const endOf = (attempts) => attempts.at(-1).startMs + attempts.at(-1).ms;
const [whole, longest] = [greatest(endOf), greatest((attempts) => endOf(attempts) - attempts[0].startMs)];
// On one clock, the bars of a long run would be too thin to read.
const ownClocks = whole > 25 * longest;
const span = ownClocks ? longest : whole;
const stretch = (startMs, ms) => ({ left: (100 * startMs) / (span || 1) + "%", width: (100 * ms) / (span || 1) + "%" });

function track(step) {
  const zero = ownClocks ? step?.attempts[0]?.startMs : 0;
  const bars = (step?.attempts ?? []).flatMap((a) => {
    const bar = place(el("div", "bar " + (a.failed ? "failed" : step.status || "unknown")), stretch(a.startMs - zero, a.ms));
    const streamed = a.exchanges.filter((e) => e.firstTokenMs);
    bar.title = `attempt ${a.number}: ${duration(a.ms)}` + (streamed.length ? `, first token at ${duration(streamed[0].firstTokenMs)}` : "");
    return [bar, ...streamed.map((e) => place(Object.assign(el("div", "wait"), { title: bar.title }), stretch(e.startMs - zero, e.firstTokenMs)))];
  });
  return el("div", "track", bars);
}

function line(row, i) {
  const verdict = row.differences[0]?.verdict;
  const word = { added: "only in B", removed: "only in A" }[verdict] ?? verdict;
  const badge = i === data.first ? el("span", "badge first diverged", "first divergence") : verdict && el("span", "badge " + verdict, word);
  const tries = Math.max(...row.sides.map((step) => step?.attempts.length ?? 0));
  const hint = [row.hint, tries > 1 && tries + " attempts"].filter(Boolean).join(" · ");
  const time = (step) => {
    const ms = (step?.attempts ?? []).reduce((sum, a) => sum + a.ms, 0);
    return el("div", "", ms ? duration(ms) : "–");
  };
  const label = el("div", "label",
    el("div", "", row.sides.map((step) => mark(statusOf(step))), el("span", "clip", row.name)),
    el("div", "", badge, el("span", "hint clip", hint)));
  const node = el("div", "row", label, el("div", "", row.sides.map(track)), el("div", "facts", row.sides.map(time)));
  return Object.assign(node, { id: "row-" + i, role: "option", ariaSelected: "false", onclick: () => select(i) });
}

function drawTimeline() {
  if (span) $("axis").append(el("span", "clip", ownClocks && "each from its own start"), el("div", "", el("span", "", "0"), el("span", "", duration(span))));
  $("legend").hidden = !data.rows.flatMap(attemptsOf).some((a) => a.exchanges.some((e) => e.firstTokenMs));
  let group = "";
  data.rows.forEach((row, i) => {
    if (row.scoped && row.group !== group) {
      groups.push($("rows").appendChild(Object.assign(el("div", "group clip", (group = row.group)), { role: "presentation" })));
    }
    lines.push($("rows").appendChild(line(row, i)));
  });
  filter();
}

const strings = (value) => (typeof value === "string" ? value : Object.values(value ?? {}).map(strings).join("\n"));

function filter() {
  const wanted = $("filter").value.toLowerCase();
  data.rows.forEach((row, i) => {
    lines[i].hidden = wanted !== "" && !(row.text ??= strings(row).toLowerCase()).includes(wanted);
  });
  for (const group of groups) group.hidden = wanted !== "";
  const total = data.rows.length.toLocaleString("en");
  $("count").textContent = wanted ? `${shown().length} of ${total}` : data.summary ? data.summary.split(":")[0] : total + " in all";
  if (lines[state.row]?.hidden) select(shown()[0]);
}

const shown = () => [...lines.keys()].filter((i) => !lines[i].hidden);

function isProblem(i) {
  const row = data.rows[i];
  return row.differences.length > 0 || attemptsOf(row).some((a) => a.failed);
}

// The detail of the chosen row. Only this is drawn, so the page's size costs little.

const block = (b) => el("div", "block " + b.kind, el("b", "", b.label), el("div", "text", b.text));

// batched draws the start of a long list, and more on request.
function batched(items, draw) {
  const batch = 50;
  const more = el("button", "", `Show more (${items.length - batch} left)`);
  more.onclick = () => {
    $("body").focus({ preventScroll: true });
    more.replaceWith(...batched(items.slice(batch), draw));
  };
  return [...items.slice(0, batch).map(draw), ...(items.length > batch ? [more] : [])];
}

// earlier offers the turns before an exchange, which in cassettes are other rows.
function earlier(exchange, row, side) {
  const details = el("details", "earlier", el("summary", "", "Earlier in this conversation"));
  details.addEventListener("toggle", () => {
    const scope = data.rows.filter((other) => other.group === row.group).flatMap((other) => other.sides[side]?.attempts[0].exchanges ?? []);
    const byNumber = new Map(scope.map((e) => [e.number, e])), turns = [];
    for (let e = byNumber.get(exchange.earlier); e; e = byNumber.get(e.earlier)) turns.unshift(e);
    details.append(...batched(turns, (e) => el("div", "", el("p", "facts", e.title), e.blocks.map(block))));
  }, { once: true });
  return details;
}

function column(row, side) {
  const step = row.sides[side];
  const exchange = (e) => el("div", "exchange",
    el("div", "heading", el("h3", "", e.title), el("span", "facts", e.facts)),
    !state.raw && e.context && el("p", "facts", e.context),
    !state.raw && row.scoped && e.earlier > 0 && earlier(e, row, side),
    (state.raw ? e.raw : e.blocks).map(block));
  const attempt = (a) => el("div", "",
    step.attempts.length > 1 && el("div", "heading attempt " + (a.failed ? "failed" : "completed"), el("h3", "", "Attempt " + a.number), el("span", "facts", duration(a.ms))),
    a.opening.map(block), batched(a.exchanges, exchange), a.closing.map(block));
  const facts = step ? step.facts : "not in this recording";
  const heading = (paired || facts) && el("div", "heading", letter(side), paired && el("h3", "", data.takes[side].name), el("span", "facts", facts));
  return el("div", "side", heading, batched(step?.attempts ?? [], attempt));
}

function difference(d, row) {
  const tones = { "+": "plus", "-": "minus" };
  const diffLine = (text) => (text[0] === "@" ? el("div", "path", "⋯" + text.slice(2)) : el("div", tones[text[0]], el("span", "", text[0]), text.slice(1)));
  const title = d.explanation[0].toUpperCase() + d.explanation.slice(1) + (row.scoped || d.name === row.name ? "" : ` (${d.name})`);
  if (d.changes.length === 0) return el("p", "difference bare " + d.verdict, title);
  const changes = el("div", "change", d.changes.flatMap((change) => [el("div", "path", change.path), ...change.lines.map(diffLine)]));
  return Object.assign(el("details", "difference " + d.verdict, el("summary", "", title), changes), { open: d.verdict !== "added" && d.verdict !== "removed" });
}

function select(i) {
  const row = data.rows[i];
  if (!row) return;
  if (lines[i].hidden) {
    $("filter").value = "";
    filter();
  }
  if (lines[state.row]) lines[state.row].ariaSelected = "false";
  lines[(state.row = i)].ariaSelected = "true";
  lines[i].scrollIntoView({ block: "nearest" });
  $("rows").setAttribute("aria-activedescendant", lines[i].id);
  for (const [id, node] of nodes) node.ariaCurrent = String(id === row.group);
  $("name").textContent = visible(row.name);
  $("body").replaceChildren(...batched(row.differences, (d) => difference(d, row)), el("div", "sides", row.sides.map((_, side) => column(row, side))));
  $("body").scrollTop = 0;
}

function showRaw(raw) {
  state.raw = raw;
  $("raw").ariaPressed = String(raw);
  $("talk").ariaPressed = String(!raw);
  select(state.row);
}

// The keyboard.

function move(by) {
  const rows = shown();
  select(rows[Math.max(0, Math.min(rows.length - 1, rows.indexOf(state.row) + by))]);
}

function nextProblem() {
  const problems = shown().filter(isProblem);
  select(problems.find((i) => i > state.row) ?? problems[0]);
}

const anywhere = { j: () => move(1), k: () => move(-1), n: nextProblem, r: () => showRaw(!state.raw), t: toggleTheme, "/": () => $("filter").focus() };
const inList = {
  ArrowDown: () => move(1), ArrowUp: () => move(-1), PageDown: () => move(10), PageUp: () => move(-10),
  End: () => move(Infinity), Home: () => move(-Infinity), Enter: () => $("body").focus(),
};
const toList = () => $("rows").focus();

document.addEventListener("keydown", (event) => {
  const keys = event.target === $("filter") ? { Enter: toList, ArrowDown: toList } : { ...anywhere, Escape: toList, ...(event.target === $("rows") && inList) };
  if (Object.hasOwn(keys, event.key) && !event.ctrlKey && !event.metaKey && !event.altKey) {
    event.preventDefault();
    keys[event.key]();
  }
});
$("filter").oninput = filter;
$("theme").onclick = toggleTheme;
$("raw").onclick = () => showRaw(true);
$("talk").onclick = () => showRaw(false);

document.querySelector("main").classList.toggle("paired", paired);
drawHeader();
if (data.graph.length) drawGraph();
drawTimeline();
select(data.first >= 0 ? data.first : (shown().find(isProblem) ?? 0));
$("rows").focus({ preventScroll: true });
