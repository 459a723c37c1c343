// Maps user input to rows: a word, a prefix, a misspelling or an expression.

// Word processors replace a hyphen with a dash, and input methods produce fullwidth signs.
const SIGNS = new Map([
  ...[..."+＋"].map((character) => [character, 1]),
  ...[..."-−–—－"].map((character) => [character, -1]),
]);
const TRAILING_EQUALS_SIGN = /[=＝] ?[?？]?$/;
const MIN_MISSPELLING_LENGTH = 3; // One edit turns a shorter text into almost any short word.

class Vocabulary {
  #caseFolds;
  #normalizeWord;
  #rowsByWord;
  #rowsByComposedWord = new Map(); // Only the words that are not in NFC.
  // These three are initialized lazily to reduce the page load time.
  #rowsByCaselessKey;
  #searchKeys;
  #initialConsonants;

  constructor({ words, tokenizer, caseFolds }) {
    this.words = words;
    this.#caseFolds = caseFolds;
    this.#normalizeWord = createNormalizer(tokenizer, caseFolds);
    this.#rowsByWord = new Map(words.map((word, row) => [word, row]));
    words.forEach((word, row) => {
      const composedWord = word.normalize("NFC");
      if (composedWord !== word && !this.#rowsByComposedWord.has(composedWord)) {
        this.#rowsByComposedWord.set(composedWord, row);
      }
    });
  }

  /** Mirror Vectors.index: try the exact word, another Unicode form, then the normalized word. */
  findRow(word) {
    const findInAnyForm = (key) => {
      const composedKey = key.normalize("NFC");
      const row = this.#rowsByWord.get(key) ?? this.#rowsByWord.get(composedKey);
      return row ?? this.#rowsByComposedWord.get(composedKey);
    };
    return findInAnyForm(word) ?? findInAnyForm(this.#normalizeWord(word));
  }

  /**
   * Return the row of the word that `text` denotes, or undefined.
   *
   * Unlike findRow, this ignores letter case, the kind of whitespace and a trailing equals sign,
   * with any tokenizer. It never returns a completion or a spelling correction.
   */
  resolveRow(text) {
    const row = this.#rowsByWord.get(text) ?? this.#rowsByWord.get(text.trim());
    if (row !== undefined) return row;
    const word = cleanInput(text);
    return word ? (this.findRow(word) ?? this.#findRowIgnoringCase(word)) : undefined;
  }

  #findRowIgnoringCase(word) {
    const createKey = (text) => foldCase(splitOnWhitespace(text).join("_"), this.#caseFolds);
    // The entries are reversed so that the first, most frequent variant of a word is kept.
    this.#rowsByCaselessKey ??= new Map(
      this.words.map((text, row) => [createKey(text), row]).reverse(),
    );
    return this.#rowsByCaselessKey.get(createKey(word));
  }

  /** Return up to `count` rows: exact, prefix, spelling and substring matches, in that order. */
  suggestRows(text, count) {
    const exactRow = this.resolveRow(text);
    const rows = new Set(exactRow === undefined ? [] : [exactRow]);
    const addMatches = (keys, isMatch) => {
      for (let row = 0; row < keys.length && rows.size < count; row++) {
        if (isMatch(keys[row])) rows.add(row);
      }
    };
    const word = cleanInput(text);
    const prefixes = [word, this.#normalizeWord(word)].map(createSearchKey).filter(Boolean);
    if (!prefixes.length) return [...rows];
    const [queryKey] = prefixes;
    this.#searchKeys ??= this.words.map(createSearchKey);
    addMatches(this.#searchKeys, (key) => key === queryKey);
    addMatches(this.#searchKeys, (key) => prefixes.some((prefix) => key.startsWith(prefix)));
    if (/^[ㄱ-ㅎ]+$/.test(queryKey)) {
      this.#initialConsonants ??= this.words.map(getInitialConsonants);
      addMatches(this.#initialConsonants, (key) => key === queryKey);
      addMatches(this.#initialConsonants, (key) => key.startsWith(queryKey));
    }
    const completions = [...rows];
    addMatches(this.#searchKeys, (key) => key.includes(queryKey));
    if (exactRow !== undefined) return [...rows];
    // Half of the list is reserved for corrections, which completions would otherwise displace.
    const corrections = this.#findSimilarSpellings(queryKey).slice(0, count / 2);
    const keptCompletions = completions.slice(0, count - corrections.length);
    return [...new Set([...keptCompletions, ...corrections, ...rows])].slice(0, count);
  }

  /** Return the rows within a few edits of `queryKey`, by distance and then by frequency. */
  #findSimilarSpellings(queryKey) {
    if (queryKey.length < MIN_MISSPELLING_LENGTH) return [];
    const maxDistance = Math.min(3, 1 + Math.floor(queryKey.length / 5)); // As in UnknownWordError.
    const candidates = [];
    this.#searchKeys.forEach((key, row) => {
      const distance = computeEditDistance(queryKey, key, maxDistance);
      if (distance <= maxDistance) candidates.push({ row, distance });
    });
    return candidates.sort((a, b) => a.distance - b.distance).map(({ row }) => row);
  }

  /**
   * Parse "a - b + c" into terms {word, sign, row}, with the grammar of vectors/query.py.
   *
   * A trailing sign is ignored, because the expression is evaluated while it is being typed.
   */
  parseExpression(text) {
    const exactRow = this.#rowsByWord.get(text);
    if (exactRow !== undefined) return [{ word: text, sign: 1, row: exactRow }];
    const tokens = splitOnWhitespace(text).flatMap((token) => {
      const hasSign = SIGNS.has(token[0]) && token.length > 1 && !this.#rowsByWord.has(token);
      return hasSign ? [token[0], token.slice(1)] : [token];
    });
    const terms = [];
    let pendingSign = null;
    tokens.forEach((token, index) => {
      if (pendingSign === null && SIGNS.has(token)) {
        pendingSign = SIGNS.get(token);
      } else if (pendingSign === null && index > 0 && !SIGNS.has(tokens[index - 1])) {
        terms.at(-1).word += ` ${token}`; // Consecutive words form one phrase.
      } else {
        terms.push({ word: token, sign: pendingSign ?? 1 });
        pendingSign = null;
      }
    });
    return terms.map((term) => ({ ...term, row: this.resolveRow(term.word) }));
  }

  /** Format `terms` as an expression, with each known word in the model's spelling. */
  formatExpression(terms) {
    return terms
      .map(({ word, sign, row }) => `${sign > 0 ? "+" : "-"} ${this.words[row] ?? word}`)
      .join(" ")
      .replace(/^\+ /, "");
  }
}

/** Collapse the whitespace of `text`, and remove a trailing "=" or "= ?" that follows a word. */
function cleanInput(text) {
  const collapsedText = splitOnWhitespace(text).join(" ");
  return collapsedText.replace(TRAILING_EQUALS_SIGN, "").trim() || collapsedText;
}
