// The page of a hunt: its findings on the left, and its takes on the right.

const quote = (q) => el("div", "block " + q.tone, el("b", "", q.label), el("div", "text", q.text));

function drawForks(forks) {
  const dots = (tone, count) => el("span", tone, marks[tone].repeat(count));
  const each = el("td", "", dots("failed", forks.failed), dots("completed", forks.passed), dots("cancelled", forks.inconclusive));
  each.ariaHidden = "true";
  return el("tr", forks.isDecisive && "decisive", el("th", "", forks.label), el("td", "", forks.tally), each);
}

function drawFinding(finding) {
  return el("article", "",
    el("p", "facts caption", finding.title),
    el("h2", "", finding.headline),
    el("div", "sides", finding.replies.map(quote)),
    el("table", "evidence", el("tbody", "", finding.evidence.map(drawForks))),
    el("p", "", finding.advice));
}

function drawSuspect(suspect, index) {
  const shown = index === 0 ? 4 : 0;
  const folded = suspect.answers.slice(shown);
  return el("div", "",
    el("div", "heading", el("h3", "", `${index + 1}. ${suspect.name}`), el("span", "facts", suspect.facts)),
    suspect.answers.slice(0, shown).map(quote),
    folded.length > 0 && el("details", "", el("summary", "", shown ? "more answers" : "answers"), folded.map(quote)));
}

function drawRanking() {
  return el("article", "",
    el("h2", "", data.suspects.length > 0 ? "Steps, the most suspect first" : "No step is suspect"),
    data.suspects.map(drawSuspect),
    data.others.map((line) => el("p", "heading facts", line)));
}

function choose(index) {
  const take = data.takes[index];
  [...$("picker").children].forEach((button, i) => (button.ariaPressed = String(i === index)));
  $("chosen").replaceChildren(
    el("div", "heading", el("h2", "", take.name), el("span", "", take.ending)),
    el("p", "facts", "For its requests: ", el("code", "", take.command)),
    ...take.replies.map(quote));
}

function drawPicker() {
  data.takes.forEach((take, index) => {
    const button = el("button", take.tone, `${marks[take.tone]} ${index + 1}`);
    const label = visible(`${take.name}: ${take.ending}`);
    $("picker").append(Object.assign(button, { title: label, ariaLabel: label, onclick: () => choose(index) }));
  });
}

document.title = visible(data.name) + " · retake";
$("name").append(visible(data.name));
$("summary").append(data.summary);
$("findings").append(...data.findings.map(drawFinding), drawRanking());
drawPicker();
choose(data.first);
