// Text normalization: the tokenizer's own rules, and looser keys for search.

// These patterns mirror text/word_splitter.py. A test compares the two implementations.
const IGNORABLE =
  /(?![\u200b\u3164\u{e0020}-\u{e007f}]|\u200d\p{Extended_Pictographic})\p{DI}/gu;
const ALPHANUMERIC = String.raw`[\p{L}\p{N}][\p{L}\p{N}\p{M}]*`;
const CJK = String.raw`[\p{sc=Hangul}\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]`;
const CONNECTOR = String.raw`(?:_+|'(?!${CJK})(?=\p{L})|(?<=\p{Nd})\.(?=\p{Nd}))`;
const EMOJI = String.raw`(?![©®™‼⁉])\p{Extended_Pictographic}[\p{EMod}\u{e0020}-\u{e007f}]*`;
const TOKEN = new RegExp(
  `${ALPHANUMERIC}(?:${CONNECTOR}${ALPHANUMERIC})*|${EMOJI}(?:\u200d${EMOJI})*|\\p{RI}{2}`,
  "gu",
);
const WHITESPACE = /[\p{White_Space}\u200b\u3164\ufeff]+/u; // Zero-width spaces count too.

const splitOnWhitespace = (text) => text.split(WHITESPACE).filter(Boolean);

/** Apply Python's str.casefold. `caseFolds` maps the characters where it differs from lower. */
function foldCase(text, caseFolds) {
  const characters = [...text.normalize("NFC")];
  return characters.map((char) => caseFolds[char] ?? char.toLowerCase()).join("").normalize("NFC");
}

/** Return the function that normalizes a query word as the model's tokenizer does. */
function createNormalizer(tokenizer, caseFolds) {
  if (tokenizer !== "words" && tokenizer !== "kiwi") return (word) => word;
  return (word) => {
    const text = word.replace(IGNORABLE, "").replace(/[\u200b\u3164]/g, " ").replace(/[’ʼ]/g, "'");
    const tokens = foldCase(text, caseFolds).match(tokenizer === "words" ? TOKEN : /\S+/g);
    return tokens?.join("_") ?? word;
  };
}

// The keystrokes of the initial, medial and final jamo, in code point order.
const JAMO_RANGES = [
  [0x1100, "ㄱ ㄲ ㄴ ㄷ ㄸ ㄹ ㅁ ㅂ ㅃ ㅅ ㅆ ㅇ ㅈ ㅉ ㅊ ㅋ ㅌ ㅍ ㅎ"],
  [0x1161, "ㅏ ㅐ ㅑ ㅒ ㅓ ㅔ ㅕ ㅖ ㅗ ㅗㅏ ㅗㅐ ㅗㅣ ㅛ ㅜ ㅜㅓ ㅜㅔ ㅜㅣ ㅠ ㅡ ㅡㅣ ㅣ"],
  [0x11a8, "ㄱ ㄲ ㄱㅅ ㄴ ㄴㅈ ㄴㅎ ㄷ ㄹ ㄹㄱ ㄹㅁ ㄹㅂ ㄹㅅ ㄹㅌ ㄹㅍ ㄹㅎ ㅁ ㅂ ㅂㅅ"],
  [0x11ba, "ㅅ ㅆ ㅇ ㅈ ㅊ ㅋ ㅌ ㅍ ㅎ"],
  [0x111a, "ㄹㅎ"], // NFKD maps a standalone ㅀ or ㅄ to these two archaic initials.
  [0x1121, "ㅂㅅ"],
];
const JAMO_KEYSTROKES = new Map(
  JAMO_RANGES.flatMap(([firstCodePoint, jamo]) =>
    jamo.split(" ").map((keys, offset) => [String.fromCharCode(firstCodePoint + offset), keys]),
  ),
);

/**
 * Return `word` without case or accents, and with Hangul decomposed into keystrokes.
 *
 * Each intermediate state of an input method (ㅅ, 서, 성, 서우) is then a prefix of the word (서울).
 */
function createSearchKey(word) {
  const unaccented = word.normalize("NFKD").toLowerCase().replace(/[\u0300-\u036f]/g, "");
  return unaccented
    .replace(/[\u1100-\u11ff]/g, (jamo) => JAMO_KEYSTROKES.get(jamo) ?? jamo)
    .replaceAll(" ", "_");
}

/** Return the initial consonant of each syllable, the Korean form of abbreviation: ㅅㅇ for 서울. */
function getInitialConsonants(word) {
  return createSearchKey(word.normalize("NFD").replace(/[\u1161-\u11ff]/g, ""));
}
