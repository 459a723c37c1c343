// The search input and its autocomplete list.

const AUTOCOMPLETE_COUNT = 8;

class SearchBox {
  /** `onSubmit` receives the chosen option's word, or the typed text if no option is active. */
  constructor(vocabulary, hues, onSubmit) {
    this.input = getElement("search");
    this.listbox = getElement("matches");
    this.vocabulary = vocabulary;
    this.hues = hues;
    this.onSubmit = onSubmit;
    this.input.oninput = this.input.onfocus = () => this.#updateOptions();
    this.input.onblur = () => this.#setExpanded(false);
    this.input.onkeydown = (event) => this.#handleKeyDown(event);
    // Otherwise the input would lose focus and close the list before the click event.
    this.listbox.onmousedown = (event) => event.preventDefault();
  }

  get isExpanded() {
    return !this.listbox.hidden;
  }

  setText(text) {
    this.input.value = text;
    this.#setExpanded(false);
  }

  #updateOptions() {
    const { vocabulary, hues } = this;
    const text = this.input.value;
    const rows = text ? vocabulary.suggestRows(text, AUTOCOMPLETE_COUNT) : [];
    const options = rows.map((row) => {
      const word = vocabulary.words[row];
      const onclick = () => this.#submitText(word);
      const properties = { id: `word-${row}`, role: "option", onclick };
      return createElement("li", properties, ...createWordLabel(word, hues[row]));
    });
    const placeholder = createElement(
      "li",
      { role: "option", ariaDisabled: "true" },
      "No such word on this map",
    );
    this.listbox.replaceChildren(...(options.length ? options : [placeholder]));
    this.#setExpanded(text !== "");
    // Only the typed word itself is preselected, so Enter never substitutes another word.
    this.#activateOption(vocabulary.resolveRow(text) === undefined ? undefined : options[0]);
  }

  #setExpanded(isExpanded) {
    this.listbox.hidden = !isExpanded;
    this.input.ariaExpanded = String(isExpanded);
    if (!isExpanded) this.#activateOption(undefined);
  }

  #activateOption(activeOption) {
    for (const option of this.listbox.children) {
      option.ariaSelected = String(option === activeOption);
    }
    this.input.setAttribute("aria-activedescendant", activeOption?.id ?? "");
    activeOption?.scrollIntoView({ block: "nearest" });
  }

  #submitText(text) {
    this.input.blur(); // Ends any composition, and dismisses a virtual keyboard.
    if (matchMedia("(hover)").matches) this.input.focus();
    this.onSubmit(text);
  }

  #handleKeyDown(event) {
    if (isComposing(event)) return;
    const options = [...this.listbox.querySelectorAll("li[id]")];
    const activeIndex = options.findIndex((option) => option.ariaSelected === "true");
    const step = getArrowStep(event);
    if (event.key === "Enter") {
      if (activeIndex >= 0) options[activeIndex].click();
      else if (this.input.value.trim()) this.#submitText(this.input.value);
    } else if (step && this.isExpanded && options.length) {
      const nextIndex = activeIndex < 0 && step < 0 ? -1 : (activeIndex + step) % options.length;
      this.#activateOption(options.at(nextIndex));
      event.preventDefault();
    }
  }
}
