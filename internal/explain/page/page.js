// The page of a recording, or of two side by side.

const paired = data.takes.length > 1;
const diverges = data.rows[data.first]?.differences.some((d) => d.verdict === "diverged");
const state = { row: -1, raw: false };

function place(node, style) {
  Object.assign(node.style, style);
  return node;
}

const duration = (ms) => (ms >= 1000 ? (ms / 1000).toFixed(1) + " s" : ms + " ms");
const letter = (side) => paired && el("span", "letter", "AB"[side]);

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
  if (data.hidden) $("takes").append(Object.assign(el("div", "facts clip", "Not marked as differences: " + data.hidden), { title: data.hidden }));
  if (data.first >= 0) {
    $("first").append(el("div", "clip", (diverges ? "First divergence: " : "Start at ") + data.rows[data.first].name));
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
    columns[column] ??= [];
    spots.set(task.id, { column, rank: columns[column].length });
    columns[column].push(task);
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
    const facts = el("span", "facts", statuses.map(mark), task.verb, diverges && rows.includes(data.first) && el("span", "badge first diverged", "diverges"));
    const node = el("button", "node " + status, el("b", "clip", task.id), facts);
    Object.assign(node, { title: task.id, disabled: rows.length === 0, onclick: () => select(rows.find(isProblem) ?? rows[0]) });
    nodes.set(task.id, canvas.appendChild(place(node, { left: to.x + "px", top: to.y + "px", width: width + "px", height: height + "px" })));
  }
  const size = (count, each, gap) => 2 * margin + count * (each + gap) - gap + "px";
  $("graph").append(place(canvas, { width: size(columns.length, width, gapX), height: size(tallest, height, gapY) }));
  $("graph").hidden = false;
}

// The timeline.

// Each row has a line, and the heading of its scope if it has one.
const lines = [], headings = [];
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
  const badge = i === data.first && diverges ? el("span", "badge first diverged", "first divergence") : verdict && el("span", "badge " + verdict, word);
  const tries = Math.max(...row.sides.map((step) => step?.attempts.length ?? 0));
  const hint = [row.hint, tries > 1 && tries + " attempts"].filter(Boolean).join(" · ");
  const time = (step) => {
    const ms = (step?.attempts ?? []).reduce((sum, a) => sum + a.ms, 0);
    return el("div", "", ms ? duration(ms) : "–");
  };
  const label = el("div", "label",
    el("div", "", row.sides.map((step) => mark(statusOf(step))), el("span", "clip", row.name)),
    el("div", "", badge, row.differences[0]?.effect && el("span", "badge tool", row.differences[0].effect), el("span", "hint clip", hint)));
  const node = el("div", "row", label, el("div", "", row.sides.map(track)), el("div", "facts", row.sides.map(time)));
  return Object.assign(node, { id: "row-" + i, role: "option", ariaSelected: "false", onclick: () => select(i) });
}

function drawTimeline() {
  if (span) $("axis").append(el("span", "clip", ownClocks && "each from its own start"), el("div", "", el("span", "", "0"), el("span", "", duration(span))));
  $("legend").hidden = !data.rows.flatMap(attemptsOf).some((a) => a.exchanges.some((e) => e.firstTokenMs));
  let heading;
  data.rows.forEach((row, i) => {
    if (row.scoped && row.group !== (data.rows[i - 1]?.group ?? "")) {
      heading = $("rows").appendChild(Object.assign(el("div", "group clip", row.group), { role: "presentation", title: row.group }));
    }
    headings.push(heading);
    lines.push($("rows").appendChild(line(row, i)));
  });
  filter();
}

// The filter looks in what a row shows, apart from the words and figures that most rows
// share, such as "completed".

const lowered = []; // data.texts in lower case, each made when it is first searched
const slug = (text) => text.replace(/[^\p{L}\p{N}]+/gu, "-");

function filter() {
  const wanted = $("filter").value.trim().toLowerCase();
  const has = (text) => text.toLowerCase().includes(wanted);
  const found = [];
  const inText = (id) => (found[id] ??= (lowered[id] ??= data.texts[id].toLowerCase()).includes(wanted));
  const inBlock = ([, label, text]) => inText(label) || inText(text);
  const inExchange = (e) => [e.title, e.context, e.keywords].some(has) || e.blocks.some(inBlock) || (state.raw && e.raw.some((b) => has(b.text)));
  const inAttempt = (a) => (a.failed && wanted === "failed") || a.opening.some(inBlock) || a.closing.some(inBlock) || a.exchanges.some(inExchange);
  // An older recording knows a test only by its folder, whose name has dashes for all punctuation.
  const wantedSlug = slug(wanted).replace(/^-/, "");
  const inFolder = (group) => wantedSlug !== "" && /-[0-9a-f]{10}$/.test(group) && slug(group.toLowerCase()).includes(wantedSlug);
  const isBadge = (d) => d.verdict === wanted || d.effect === wanted;
  const matches = (row) => [row.name, row.hint, row.group].some(has) || inFolder(row.group) || row.differences.some(isBadge) || attemptsOf(row).some(inAttempt);

  for (const heading of headings) if (heading) heading.hidden = true;
  data.rows.forEach((row, i) => {
    lines[i].hidden = wanted !== "" && !matches(row);
    if (!lines[i].hidden && headings[i]) headings[i].hidden = false;
  });
  const total = data.rows.length.toLocaleString("en"), rows = shown();
  $("count").textContent = wanted ? `${rows.length.toLocaleString("en")} of ${total}` : data.summary ? data.summary.split(":")[0] : total + " in all";
  if (rows.length === 0) showNothing();
  else if (!rows.includes(state.row)) select(rows[0]);
}

function showNothing() {
  if (lines[state.row]) lines[state.row].ariaSelected = "false";
  state.row = -1;
  $("rows").removeAttribute("aria-activedescendant");
  $("name").textContent = $("scope").textContent = "";
  $("body").replaceChildren(el("p", "nothing", data.rows.length ? `Nothing matches “${$("filter").value.trim()}”.` : "Nothing was recorded."));
}

const shown = () => [...lines.keys()].filter((i) => !lines[i].hidden);

function isProblem(i) {
  const row = data.rows[i];
  return row.differences.length > 0 || attemptsOf(row).some((a) => a.failed);
}

// The detail of the chosen row. Only this is drawn, so the page's size costs little.

const drawBlock = ({ kind, label, text }) => el("div", "block " + kind, el("b", "", label), el("div", "text", text));
const block = ([kind, label, text]) => drawBlock({ kind: data.texts[kind], label: data.texts[label], text: data.texts[text] });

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
    state.raw ? e.raw.map(drawBlock) : e.blocks.map(block));
  const attempt = (a) => el("div", "",
    step.attempts.length > 1 && el("div", "heading attempt " + (a.failed ? "failed" : "completed"), el("h3", "", "Attempt " + a.number), el("span", "facts", duration(a.ms))),
    a.opening.map(block), batched(a.exchanges, exchange), a.closing.map(block));
  const facts = step ? step.facts : "not in this recording";
  const heading = (paired || facts) && el("div", "heading", letter(side), paired && el("h3", "", data.takes[side].name), el("span", "facts", facts));
  return el("div", "side", heading, batched(step?.attempts ?? [], attempt));
}

function diffLine([mark, ...pieces]) {
  const sign = data.texts[mark], texts = pieces.map((id) => data.texts[id]);
  if (sign === "@") return el("div", "path", "⋯ " + texts[0]);
  const words = texts.map((text, i) => (i % 2 && text ? el(sign === "+" ? "ins" : "del", "", text) : text));
  return el("div", { "+": "plus", "-": "minus" }[sign], el("span", "", sign), words);
}

function difference(d, row) {
  const title = d.explanation[0].toUpperCase() + d.explanation.slice(1) + (row.scoped || d.name === row.name ? "" : ` (${d.name})`);
  if (d.changes.length === 0) return el("p", "difference bare " + d.verdict, title);
  // Each change scrolls by itself, so that a long one leaves the next in sight.
  const changes = batched(d.changes, (change) => el("div", "change", el("div", "path", change.path), el("div", "lines", change.lines.map(diffLine))));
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
  state.row = i;
  lines[i].ariaSelected = "true";
  lines[i].scrollIntoView({ block: "nearest" });
  $("rows").setAttribute("aria-activedescendant", lines[i].id);
  for (const [id, node] of nodes) node.ariaCurrent = String(id === row.group);
  $("name").textContent = visible(row.name);
  $("scope").textContent = row.scoped ? visible(row.group) : "";
  $("body").replaceChildren(...batched(row.differences, (d) => difference(d, row)), el("div", "sides", row.sides.map((_, side) => column(row, side))));
  $("body").scrollTop = 0;
}

function showRaw(raw) {
  state.raw = raw;
  $("raw").ariaPressed = String(raw);
  $("talk").ariaPressed = String(!raw);
  filter();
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
