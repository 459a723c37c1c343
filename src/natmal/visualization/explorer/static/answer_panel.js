// The panel below the inputs, which shows results, errors and suggestions.

class AnswerPanel {
  /** `onSelect` receives the row of a clicked result. */
  constructor(words, mapView, onSelect) {
    this.element = getElement("answer");
    this.words = words;
    this.mapView = mapView;
    this.onSelect = onSelect;
  }

  get buttons() {
    return [...this.element.querySelectorAll("button")];
  }

  /**
   * Replace the panel's content.
   *
   * `message` is a list of nodes and strings, `neighbors` a list of {row, score}, and `suggestions`
   * a list of {label, onclick}. `invalidInput` is the input element that an error refers to.
   */
  renderAnswer({ heading, message, neighbors = [], suggestions = [], invalidInput }) {
    const hadFocus = this.element.contains(document.activeElement);
    const createButton = ({ label, onclick }) =>
      createElement("button", { onclick }, isolateText(label));
    getElement("heading").replaceChildren(...(heading === undefined ? [] : [isolateText(heading)]));
    getElement("message").replaceChildren(...message);
    getElement("suggestions").replaceChildren(...suggestions.map(createButton));
    getElement("results").replaceChildren(...neighbors.map((item) => this.#createResult(item)));
    for (const input of document.querySelectorAll("input")) {
      input.ariaInvalid = String(input === invalidInput);
    }
    this.element.classList.toggle("error", invalidInput !== undefined);
    this.element.scrollTop = 0;
    if (hadFocus) (this.buttons[0] ?? getElement("analogy")).focus();
  }

  #createResult({ row, score }) {
    const { mapView } = this;
    const button = createElement(
      "button",
      { onclick: () => this.onSelect(row) },
      ...createWordLabel(this.words[row], mapView.hues[row]),
      createStyledSpan("bar", "--fraction", `${100 * Math.max(score, 0)}%`),
      createElement("span", { className: "score" }, score.toFixed(3)),
    );
    button.onpointermove = button.onfocus = () => mapView.setHoveredRow(row);
    button.onpointerleave = button.onblur = () => mapView.setHoveredRow(undefined);
    return createElement("li", {}, button);
  }
}
