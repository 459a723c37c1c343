// The edit distance for spelling suggestions.

/**
 * Return the optimal string alignment distance, or Infinity if it exceeds `maxDistance`.
 *
 * An edit is an insertion, a deletion, a substitution or a transposition of adjacent characters.
 */
function computeEditDistance(source, target, maxDistance) {
  if (Math.abs(source.length - target.length) > maxDistance) return Infinity;
  let secondPreviousRow;
  let previousRow = [];
  for (let j = 0; j <= target.length; j++) previousRow.push(j);
  for (let i = 1; i <= source.length; i++) {
    const row = [i];
    let rowMinimum = i;
    for (let j = 1; j <= target.length; j++) {
      const substitutionCost = source[i - 1] === target[j - 1] ? 0 : 1;
      row[j] = Math.min(previousRow[j] + 1, row[j - 1] + 1, previousRow[j - 1] + substitutionCost);
      if (i > 1 && j > 1 && source[i - 1] === target[j - 2] && source[i - 2] === target[j - 1]) {
        row[j] = Math.min(row[j], secondPreviousRow[j - 2] + 1);
      }
      rowMinimum = Math.min(rowMinimum, row[j]);
    }
    if (rowMinimum > maxDistance) return Infinity;
    secondPreviousRow = previousRow;
    previousRow = row;
  }
  return previousRow.at(-1) > maxDistance ? Infinity : previousRow.at(-1);
}
