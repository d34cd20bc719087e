// Predict mode. Python has chosen the questions, and this puts each after its row.

const score = { right: 0, asked: 0 };
/** The last answer, `{ question, choice }`, which shows until the reader moves on. */
let answered = null;

const openQuestion = () => (view.row === view.horizon ? view.question : null);

function togglePredict() {
  const starts = view.horizon === null;
  Object.assign(score, { right: 0, asked: 0 });
  view.horizon = view.question = answered = null;
  if (starts) {
    if (!run.questions.some(({ row }) => row >= view.row)) view.row = 0;
    view.horizon = view.row - 1;
    advanceHorizon(view.row);
  }
  byId("predict-mode").setAttribute("aria-pressed", starts);
  document.body.classList.toggle("predicting", starts);
  findMatches();
  resetTable();
  show();
}

/** Moves the horizon to `goal`, or to the first row before it that has a question. */
function advanceHorizon(goal) {
  if (view.question || goal <= view.horizon) return;
  view.question = run.questions.find(({ row }) => view.horizon < row && row <= goal) ?? null;
  view.horizon = view.question?.row ?? goal;
}

/** Scores a choice for the open question. A choice of null passes. */
function answer(choice) {
  const question = openQuestion();
  if (!question || choice >= question.choices.length) return;
  score.asked += choice !== null;
  score.right += choice === question.answer;
  [answered, view.question] = [{ question, choice }, null];
  resetTable();
  show();
}

function verdict({ question, choice }) {
  const right = question.choices[question.answer];
  if (choice === null) return element("p", "strong", `The answer: ${right}`);
  return choice === question.answer
    ? element("p", "right", `✓ Right: ${right}`)
    : element("p", "finding", `✗ Not ${choice + 1}. The answer: ${right}`);
}

function showQuestion() {
  const [box, question] = [byId("question"), openQuestion()];
  if (answered?.question.row !== view.row) answered = null;
  if (question) {
    const choice = (text, at) => button("choice", () => answer(at), element("b", "", at + 1), text);
    box.replaceChildren(element("p", "strong", question.text), ...question.choices.map(choice));
  } else if (answered) {
    box.replaceChildren(verdict(answered), element("p", "", answered.question.reason));
  } else {
    const left = run.questions.some(({ row }) => row > view.horizon) || view.question;
    const hint = left ? "Go on with Next until a question comes." : "There are no more questions.";
    box.replaceChildren(element("p", "muted", hint));
  }
  box.hidden = view.horizon === null;
  byId("next").textContent = question ? "Show me" : "Next →";
  byId("predict-mode").textContent = score.asked ? `${score.right} of ${score.asked} right` : "Predict";
}
