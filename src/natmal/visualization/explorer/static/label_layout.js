// Selects the non-overlapping labels of each zoom level, most frequent words first.
//
// The layout covers the whole map rather than the viewport, and each level keeps the labels of the
// previous one, so labels do not flicker during panning or zooming. Lengths are in CSS pixels.

const LABEL_HEIGHT = 16;
const LABEL_OFFSET = 11; // From a point to the center of its label.
const LABEL_MARGIN = { x: 12, y: 7 };
const MIN_LABEL_WIDTH = 44; // Otherwise short, rare words would fill every gap.
const AREA_PER_CANDIDATE = 150; // Defers rare words, so that they do not block frequent ones.
const MAX_LABEL_LENGTH = 28;
const LEVELS_PER_DOUBLING = 3;
const BADGE_DIRECTIONS = [[0, -1], [1, 0], [-1, 0], [0, 1], [1, -1], [-1, -1], [1, 1], [-1, 1]];

/** Test two boxes {x, y, width, height} for overlap. x and y are the center of a box. */
const boxesOverlap = (a, b) =>
  2 * Math.abs(a.x - b.x) < a.width + b.width && 2 * Math.abs(a.y - b.y) < a.height + b.height;

function truncateLabel(word) {
  const characters = word.length > MAX_LABEL_LENGTH ? [...word] : [];
  if (characters.length <= MAX_LABEL_LENGTH) return word;
  return `${characters.slice(0, MAX_LABEL_LENGTH - 1).join("")}…`;
}

class LabelLayout {
  constructor(words, points, font) {
    const context = document.createElement("canvas").getContext("2d");
    context.font = font;
    // Summing cached character widths is accurate enough, and much faster than measuring each word.
    const widthCache = new Map();
    const measureCharacter = (char) =>
      widthCache.get(char) ?? widthCache.set(char, context.measureText(char).width).get(char);
    this.texts = words.map(truncateLabel);
    this.widths = this.texts.map((text) =>
      [...text].reduce((sum, char) => sum + measureCharacter(char), 0),
    );
    this.paddedWidths = this.widths.map(
      (width) => Math.max(width, MIN_LABEL_WIDTH) + LABEL_MARGIN.x,
    );
    this.points = points;
    this.placedRows = []; // In order of placement, so that each level shows a prefix.
    this.placedCountByLevel = [];
    this.pendingRows = words.map((_, row) => row);
  }

  getLabeledRows(scale) {
    const level = Math.floor(LEVELS_PER_DOUBLING * Math.log2(scale / MIN_FULL_VIEW_SCALE));
    while (this.placedCountByLevel.length <= level) this.#addLevel();
    return this.placedRows.slice(0, this.placedCountByLevel[level] ?? 0);
  }

  /** Compute the remaining levels in the background, one per task, before zooming needs them. */
  precomputeLevels() {
    if (this.#nextScale > MAX_SCALE) return;
    this.#addLevel();
    setTimeout(() => this.precomputeLevels(), 10);
  }

  get #nextScale() {
    return MIN_FULL_VIEW_SCALE * 2 ** (this.placedCountByLevel.length / LEVELS_PER_DOUBLING);
  }

  #addLevel() {
    const { points, paddedWidths } = this;
    const scale = this.#nextScale;
    const height = LABEL_HEIGHT + LABEL_MARGIN.y;
    // A spatial hash: each cell of 64 by 32 pixels lists the labels that intersect it.
    const grid = new Map();
    /** Call `visitCell` for each cell of a label until it returns true. Return whether it did. */
    const visitCells = (row, visitCell) => {
      const [x, y] = [points[2 * row] * scale, points[2 * row + 1] * scale];
      const halfWidth = paddedWidths[row] / 2;
      for (let cellX = (x - halfWidth) >> 6; cellX <= (x + halfWidth) >> 6; cellX++) {
        for (let cellY = (y - height / 2) >> 5; cellY <= (y + height / 2) >> 5; cellY++) {
          if (visitCell(cellX * 16384 + cellY)) return true;
        }
      }
      return false;
    };
    const labelsOverlap = (a, b) =>
      Math.abs(points[2 * a + 1] - points[2 * b + 1]) * scale < height &&
      Math.abs(points[2 * a] - points[2 * b]) * scale < (paddedWidths[a] + paddedWidths[b]) / 2;
    const insertLabel = (row) =>
      visitCells(row, (cell) => void (grid.get(cell) ?? grid.set(cell, []).get(cell)).push(row));

    if (this.pendingRows.length) this.placedRows.forEach(insertLabel);
    this.pendingRows = this.pendingRows.filter((row) => {
      if (row * AREA_PER_CANDIDATE > scale ** 2) return true;
      const hasOverlap = (cell) => grid.get(cell)?.some((otherRow) => labelsOverlap(row, otherRow));
      if (visitCells(row, hasOverlap)) return true;
      insertLabel(row);
      this.placedRows.push(row);
      return false;
    });
    this.placedCountByLevel.push(this.placedRows.length);
  }
}

/** Return the box nearest to `point` that is within `bounds` and avoids `obstacles`, or null. */
function findFreeBox(point, width, height, obstacles, bounds) {
  for (let gap = 8; gap < 200; gap += 12) {
    for (const [dx, dy] of BADGE_DIRECTIONS) {
      const preferredX = point.x + dx * (width / 2 + gap - 6 * dy * dy);
      const x = clamp(preferredX, bounds.left + width / 2, bounds.right - width / 2);
      const box = { x, y: point.y + dy * (height / 2 + gap), width, height };
      const isVisible = box.y > height / 2 && box.y < bounds.bottom - height / 2;
      if (isVisible && !obstacles.some((obstacle) => boxesOverlap(box, obstacle))) return box;
    }
  }
  return null;
}
