// Helpers for elements and keyboard events.

const getElement = (id) => document.getElementById(id);

/** Create an element. String children become text nodes, so a word is never parsed as HTML. */
function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function createStyledSpan(className, property, value) {
  const element = createElement("span", { className });
  element.style.setProperty(property, value);
  return element;
}

/** Wrap `text` so that a right-to-left word cannot reorder the text around it. */
const isolateText = (text) => createElement("bdi", {}, text);

const createWordLabel = (word, hue) => [createStyledSpan("dot", "--hue", hue), isolateText(word)];

// During composition, Enter and the arrows belong to the input method. Safari sets only keyCode.
const isComposing = (event) => event.isComposing || event.keyCode === 229;

const getArrowStep = (event) => ({ ArrowDown: 1, ArrowUp: -1 })[event.key];
