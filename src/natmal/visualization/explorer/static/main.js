// The entry point: answers word and analogy queries, and connects the components.

const NEIGHBOR_COUNT = 10;
const SUGGESTION_COUNT = 4;
const EXAMPLE_QUANTILES = [0.03, 0.1, 0.2]; // The frequency ranks of the example words.
const EXAMPLE_ANALOGIES = [
  { expression: "king - man + woman", expectedWord: "queen" },
  { expression: "Paris - France + Germany", expectedWord: "berlin" },
  { expression: "서울 - 한국 + 일본", expectedWord: "도쿄" },
];

const data = JSON.parse(getElement("data").textContent);
const { words } = data;
const embeddings = new Embeddings(data);
const vocabulary = new Vocabulary(data);
const urlState = new UrlState();
const mapView = new MapView(getElement("map"), getElement("panel"), data);
const answerPanel = new AnswerPanel(words, mapView, selectRow);
const searchBox = new SearchBox(vocabulary, mapView.hues, selectWord);
const analogyInput = getElement("analogy");
let examples;

const formatNumber = (value) => value.toLocaleString("en");

/** Return a few words, and each example analogy whose top result is the expected word. */
function createExamples() {
  const rows = new Set(EXAMPLE_QUANTILES.map((quantile) => Math.floor(quantile * words.length)));
  const expressions = EXAMPLE_ANALOGIES.flatMap(({ expression, expectedWord }) => {
    const terms = vocabulary.parseExpression(expression);
    if (terms.some((term) => term.row === undefined)) return [];
    const topWord = words[embeddings.findNearest(terms, 1)?.[0]?.row];
    const isCorrect = topWord?.normalize("NFC").toLowerCase() === expectedWord;
    return isCorrect ? [vocabulary.formatExpression(terms)] : [];
  });
  return [
    ...[...rows].map((row) => ({ label: words[row], onclick: () => selectRow(row) })),
    ...expressions.map((label) => ({ label, onclick: () => selectAnalogy(label) })),
  ];
}

function showIntroduction() {
  examples ??= createExamples();
  answerPanel.renderAnswer({
    message: ["Words with similar usage are close together. Zoom in, select a word, or try:"],
    suggestions: examples,
  });
  mapView.setHighlight({});
}

function showError(invalidInput, message, suggestions = []) {
  answerPanel.renderAnswer({ message, suggestions, invalidInput });
  mapView.setHighlight({});
}

/** Report that `text` is unknown. `onCorrect` receives the row of a clicked suggestion. */
function showUnknownWord(invalidInput, text, onCorrect) {
  const rows = vocabulary.suggestRows(text, SUGGESTION_COUNT);
  const operands = text.split(/[-+]/);
  const hasUnspacedOperators =
    invalidInput === analogyInput &&
    operands.length > 1 &&
    operands.every((operand) => vocabulary.resolveRow(operand) !== undefined);
  const message = ["“", isolateText(truncateLabel(cleanInput(text))), "” is not on this map."];
  if (hasUnspacedOperators) message.push(" Put spaces around + and -.");
  if (rows.length) message.push(" Did you mean:");
  const suggestions = rows.map((row) => ({ label: words[row], onclick: () => onCorrect(row) }));
  showError(invalidInput, message, suggestions);
}

/** Show the neighbors of the word that `text` denotes, or the introduction if `text` is empty. */
function showWord(text) {
  const row = vocabulary.resolveRow(text);
  analogyInput.value = "";
  searchBox.setText(row === undefined ? text : "");
  if (!text) return showIntroduction();
  if (row === undefined) return showUnknownWord(searchBox.input, text, selectRow);
  const neighbors = embeddings.findNearest([{ row, sign: 1 }], NEIGHBOR_COUNT);
  const countText = data.counts ? `Count: ${formatNumber(data.counts[row])}. ` : "";
  const caption = neighbors ? "Nearest by cosine:" : "Its vector is zero, so it has no neighbors.";
  answerPanel.renderAnswer({
    heading: words[row],
    message: [countText, caption],
    neighbors: neighbors ?? [],
  });
  const resultRows = neighbors?.map((neighbor) => neighbor.row) ?? [];
  const edges = resultRows.map((target) => ({ source: row, target }));
  mapView.setHighlight({ queryRows: [row], resultRows, edges });
}

/** Evaluate the expression in the analogy input, and show the result. */
function showAnalogy() {
  searchBox.setText("");
  const terms = vocabulary.parseExpression(analogyInput.value);
  if (!terms.length) return showIntroduction();
  const unknownIndex = terms.findIndex((term) => term.row === undefined);
  if (unknownIndex >= 0) {
    return showUnknownWord(analogyInput, terms[unknownIndex].word, (row) => {
      const correctedTerms = terms.with(unknownIndex, { ...terms[unknownIndex], row });
      selectAnalogy(vocabulary.formatExpression(correctedTerms));
      analogyInput.focus();
    });
  }
  const expression = vocabulary.formatExpression(terms);
  const neighbors = embeddings.findNearest(terms, NEIGHBOR_COUNT);
  if (!neighbors) {
    const explanation = "” is a zero vector, so it has no neighbors.";
    return showError(analogyInput, ["“", isolateText(expression), explanation]);
  }
  const resultRows = neighbors.map((neighbor) => neighbor.row);
  const heading = terms.length > 1 ? words[resultRows[0]] : expression;
  answerPanel.renderAnswer({ heading, message: [`Nearest to ${expression}:`], neighbors });
  // In a - b + c, b is to a as c is to the top result.
  const [positiveRows, negativeRows] = [1, -1].map((sign) =>
    terms.filter((term) => term.sign === sign).map((term) => term.row),
  );
  const isAnalogy = positiveRows.length === 2 && negativeRows.length === 1 && resultRows.length > 0;
  const arrows = [
    { source: negativeRows[0], target: positiveRows[0], isDirected: true },
    { source: positiveRows[1], target: resultRows[0], isDirected: true },
  ];
  mapView.setHighlight({
    queryRows: terms.map((term) => term.row),
    resultRows: isAnalogy ? resultRows.slice(0, 1) : resultRows,
    edges: isAnalogy ? arrows : [],
  });
}

function showQueryFromUrl() {
  const { word, analogy } = urlState.loadQuery();
  analogyInput.value = analogy;
  if (analogy) showAnalogy();
  else showWord(word);
}

function selectWord(text) {
  showWord(text);
  urlState.saveQuery(text ? { word: words[vocabulary.resolveRow(text)] ?? text } : {});
}

/** Select the word in `row`, or clear the selection if `row` is undefined. */
function selectRow(row) {
  selectWord(words[row] ?? "");
}

function selectAnalogy(expression) {
  analogyInput.value = expression;
  showAnalogy();
  urlState.saveQuery({ analogy: expression });
}

analogyInput.oninput = () => {
  showAnalogy();
  urlState.saveDraft(analogyInput.value ? { analogy: analogyInput.value } : {});
};
analogyInput.onblur = () => urlState.commitDraft();
analogyInput.onkeydown = (event) => {
  if (event.key !== "Enter" || isComposing(event)) return;
  urlState.commitDraft();
  if (!matchMedia("(hover)").matches) analogyInput.blur(); // Dismisses a virtual keyboard.
};

document.onkeydown = (event) => {
  if (isComposing(event) || event.defaultPrevented) return;
  if (event.key === "Escape") {
    if (searchBox.isExpanded) searchBox.setText("");
    else selectWord("");
  } else if (event.key === "/" && !event.target.matches("input")) {
    searchBox.input.focus();
  } else if (getArrowStep(event) && !searchBox.isExpanded) {
    const { buttons } = answerPanel;
    const nextIndex = buttons.indexOf(event.target) + getArrowStep(event);
    const activeInput = analogyInput.value ? analogyInput : searchBox.input;
    if (nextIndex >= -1) (buttons[nextIndex] ?? activeInput).focus();
  } else {
    return;
  }
  event.preventDefault();
};

// The first click of a double click replaces the element under the pointer, so the second is ignored.
document.addEventListener(
  "click",
  (event) => {
    if (event.detail > 1 && !event.target.closest("#toolbar")) event.stopPropagation();
  },
  { capture: true },
);

function setDarkTheme(isDark) {
  document.documentElement.classList.toggle("dark", isDark);
  mapView.updateColors();
}

const { camera } = mapView;
const darkSchemeQuery = matchMedia("(prefers-color-scheme: dark)");
darkSchemeQuery.onchange = () => setDarkTheme(darkSchemeQuery.matches);
getElement("theme").onclick = () => setDarkTheme(!document.documentElement.matches(".dark"));
getElement("zoom-in").onclick = () => camera.zoomBy(2, camera.center, STEP_DURATION_MS);
getElement("zoom-out").onclick = () => camera.zoomBy(0.5, camera.center, STEP_DURATION_MS);
getElement("show-all").onclick = () => camera.moveTo(camera.fullView, FLY_TO_DURATION_MS);
getElement("toolbar").onclick = () => mapView.requestRender();

getElement("summary").textContent =
  `${formatNumber(words.length)} words · ${formatNumber(embeddings.dim)} dimensions`;
setDarkTheme(darkSchemeQuery.matches);
addGestureListeners(mapView, selectRow);
window.onpopstate = showQueryFromUrl;
showQueryFromUrl();
