// Decodes the vectors that page.py serialized, and searches them exactly by cosine similarity.
"use strict";

const BASE64_ALPHABET = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
const MIN_QUERY_NORM = 1e-6; // A shorter sum of unit vectors is only rounding error.

const decodeBytes = (base64) => Uint8Array.from(atob(base64), (char) => char.charCodeAt(0));
const decodeFloats = (base64) => new Float32Array(decodeBytes(base64).buffer);

class Embeddings {
  constructor(data) {
    const mean = decodeFloats(data.mean);
    const scales = decodeFloats(data.scales);
    const digitValues = new Uint8Array(128);
    [...BASE64_ALPHABET].forEach((digit, value) => (digitValues[digit.charCodeAt(0)] = value));
    const getDigit = (index) => digitValues[data.codes.charCodeAt(index)];

    this.dim = mean.length;
    this.rowCount = scales.length;
    this.matrix = new Float32Array(this.rowCount * this.dim); // Each row has norm 1 or 0.
    scales.forEach((scale, row) => {
      for (let column = 0; scale && column < this.dim; column++) {
        const index = row * this.dim + column;
        const code = getDigit(2 * index) * 64 + getDigit(2 * index + 1);
        this.matrix[index] = mean[column] + scale * (code - 2048);
      }
    });
  }

  /**
   * Return the `count` rows nearest to the sum of `terms` ({row, sign}), as {row, score}.
   *
   * The rows of the terms are excluded. Return null if the sum is zero, since it has no direction.
   */
  findNearest(terms, count) {
    const { dim, matrix } = this;
    const query = new Float64Array(dim).map((_, column) =>
      terms.reduce((sum, { row, sign }) => sum + sign * matrix[row * dim + column], 0),
    );
    const norm = Math.sqrt(query.reduce((sum, value) => sum + value * value, 0));
    if (norm < MIN_QUERY_NORM) return null;
    const excludedRows = new Set(terms.map((term) => term.row));
    const neighbors = [];
    for (let row = 0; row < this.rowCount; row++) {
      let score = 0;
      for (let column = 0; column < dim; column++) {
        score += query[column] * matrix[row * dim + column];
      }
      score /= norm;
      const isInTopK = neighbors.length < count || score > neighbors[count - 1].score;
      if (isInTopK && !excludedRows.has(row)) {
        neighbors.push({ row, score });
        neighbors.sort((a, b) => b.score - a.score).splice(count);
      }
    }
    return neighbors;
  }
}
