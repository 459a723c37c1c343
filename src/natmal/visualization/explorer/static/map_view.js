// Renders the map: a point per word, the labels that fit, and badges for the query and its results.

const FADE_DURATION_MS = 160;
const BADGE_HEIGHT = 24;
const THEME_COLOR_NAMES = ["background", "surface", "text", "accent"];

class MapView {
  constructor(canvas, panel, data) {
    this.canvas = canvas;
    this.panel = panel;
    this.context = canvas.getContext("2d", { alpha: false });
    this.camera = new Camera();
    const quantizedPoints = new Int16Array(decodeBytes(data.points).buffer);
    this.points = Float32Array.from(quantizedPoints, (value) => value / 65536);
    this.hues = Array.from(decodeBytes(data.hues), (hue) => (hue * 360) / 256);
    this.rowCount = data.words.length;
    this.pointRenderer = new PointRenderer(this.points, this.hues);
    this.fontFamily = getComputedStyle(canvas).fontFamily;
    this.font = `${this.rowCount > 300 ? 12.5 : 14}px ${this.fontFamily}`;
    this.labelLayout = new LabelLayout(data.words, this.points, this.font);
    this.labelLayout.precomputeLevels();
    this.fadeStartTimes = new Map(); // Keyed by the row of each visible label.
    this.hitBoxes = [];
    this.highlight = { queryRows: [], resultRows: [], edges: [] };
    this.#resizeCanvas();
    new ResizeObserver(() => {
      this.#resizeCanvas();
      this.#renderFrame(performance.now());
    }).observe(canvas);
  }

  /** Read the theme's colors from the style sheet. */
  updateColors() {
    const style = getComputedStyle(this.canvas);
    const getVariable = (name) => style.getPropertyValue(`--${name}`);
    const labelLightness = Number(getVariable("label-lightness"));
    const getLabelColor = (hue) => `rgb(${convertOklchToRgb(labelLightness, 0.06, hue)})`;
    this.pointRenderer.setColors(getVariable("background"), Number(getVariable("point-lightness")));
    this.colors = Object.fromEntries(THEME_COLOR_NAMES.map((name) => [name, getVariable(name)]));
    this.labelColors = new Map([...new Set(this.hues)].map((hue) => [hue, getLabelColor(hue)]));
    this.requestRender();
  }

  /** Highlight rows, draw `edges` {source, target, isDirected}, and move the camera to them. */
  setHighlight({ queryRows = [], resultRows = [], edges = [] }) {
    this.highlight = { queryRows, resultRows, edges };
    this.setHoveredRow(undefined);
    this.requestRender();
    if (!queryRows.length) return;
    this.#resizeCanvas(); // In the stacked layout, the answer has just changed the map's height.
    // Outliers are excluded from the view, so that one distant result does not compress the others.
    const getPoint = (row) => ({ x: this.points[2 * row], y: this.points[2 * row + 1] });
    const center = getPoint(queryRows.length > 1 ? (resultRows[0] ?? queryRows[0]) : queryRows[0]);
    const getDistance = ({ x, y }) => Math.hypot(x - center.x, y - center.y);
    const resultPoints = resultRows.map(getPoint).sort((a, b) => getDistance(a) - getDistance(b));
    const medianPoint = resultPoints[resultPoints.length >> 1];
    const inliers = resultPoints.filter(
      (point) => getDistance(point) <= 4 * getDistance(medianPoint),
    );
    this.camera.fitPoints([...queryRows.map(getPoint), ...inliers], 120 * Math.sqrt(this.rowCount));
  }

  setHoveredRow(row) {
    if (row !== this.hoveredRow) this.requestRender();
    this.hoveredRow = row;
    this.canvas.classList.toggle("word-hovered", row !== undefined);
  }

  /** Return the row of the label at a screen position, or else of the nearest point in `radius`. */
  findRowAt({ x, y }, radius) {
    const hitBox = this.hitBoxes.find((box) => boxesOverlap(box, { x, y, width: 0, height: 0 }));
    if (hitBox) return hitBox.row;
    let nearestRow;
    let minSquaredDistance = radius ** 2;
    for (let row = 0; row < this.rowCount; row++) {
      const point = this.#getScreenPosition(row);
      const squaredDistance = (point.x - x) ** 2 + (point.y - y) ** 2;
      if (squaredDistance < minSquaredDistance) {
        [nearestRow, minSquaredDistance] = [row, squaredDistance];
      }
    }
    return nearestRow;
  }

  requestRender() {
    this.frameRequestId ||= requestAnimationFrame(() => {
      this.frameRequestId = 0;
      this.#renderFrame(performance.now());
    });
  }

  #resizeCanvas() {
    const { canvas } = this;
    this.pixelRatio = devicePixelRatio;
    // A hidden iframe has a size of 0, which ImageData rejects.
    canvas.width = Math.round(canvas.clientWidth * this.pixelRatio) || 1;
    canvas.height = Math.round(canvas.clientHeight * this.pixelRatio) || 1;
    const left = this.panel.getBoundingClientRect().right;
    this.camera.setBounds({ left, right: canvas.clientWidth, bottom: canvas.clientHeight });
  }

  #getScreenPosition(row) {
    return this.camera.worldToScreen(this.points[2 * row], this.points[2 * row + 1]);
  }

  #renderFrame(timestamp) {
    const { context, camera } = this;
    // The ratio changes when the window moves to another display.
    if (this.pixelRatio !== devicePixelRatio) this.#resizeCanvas();
    camera.advanceAnimation(timestamp);
    if (camera.animation) this.requestRender();
    context.setTransform(this.pixelRatio, 0, 0, this.pixelRatio, 0, 0);
    context.textAlign = "center";
    context.textBaseline = "middle";
    context.lineJoin = "round";

    const badges = this.#layOutBadges();
    const opacity = badges.length ? 0.75 : 1;
    this.hitBoxes = [...badges];
    this.#drawPoints(opacity);
    this.#drawLabels(timestamp, opacity, badges);
    this.#drawHighlight(badges);
    context.globalAlpha = 1;
  }

  #drawPoints(opacity) {
    const { pixelRatio } = this;
    const { scale } = this.camera.view;
    const { x, y } = this.camera.worldToScreen(0, 0);
    const radius = clamp(0.47 * Math.sqrt(scale / Math.sqrt(this.rowCount)), 0.7, 3.5);
    this.pointRenderer.drawPoints(this.context, {
      x: x * pixelRatio,
      y: y * pixelRatio,
      scale: scale * pixelRatio,
      radius: radius * pixelRatio,
      opacity: 0.95 * opacity,
    });
  }

  #drawLabels(timestamp, opacity, badges) {
    const { context, labelLayout } = this;
    const { right, bottom } = this.camera.bounds;
    const viewport = { x: right / 2, y: bottom / 2, width: right, height: bottom };
    const fadeStartTimes = new Map();
    context.font = this.font;
    for (const row of labelLayout.getLabeledRows(this.camera.view.scale)) {
      const { x, y } = this.#getScreenPosition(row);
      const width = labelLayout.widths[row];
      const box = { row, x, y: y - LABEL_OFFSET, width, height: LABEL_HEIGHT };
      if (!boxesOverlap(box, viewport)) continue;
      if (badges.some((badge) => badge.row === row || boxesOverlap(box, badge))) continue;
      fadeStartTimes.set(row, this.fadeStartTimes.get(row) ?? timestamp);
      const fadeProgress = Math.min((timestamp - fadeStartTimes.get(row)) / FADE_DURATION_MS, 1);
      if (fadeProgress < 1) this.requestRender();
      context.globalAlpha = 0.75 * fadeProgress;
      context.fillStyle = this.colors.background;
      context.fillRect(box.x - width / 2 - 1, box.y - 6, width + 2, 12);
      context.globalAlpha = opacity * fadeProgress;
      context.fillStyle = this.labelColors.get(this.hues[row]);
      context.fillText(labelLayout.texts[row], box.x, box.y);
      this.hitBoxes.push(box);
    }
    this.fadeStartTimes = fadeStartTimes;
  }

  /** Return a box for each visible highlighted word, avoiding the other boxes and their points. */
  #layOutBadges() {
    const { bounds } = this.camera;
    const rows = [...new Set([...this.highlight.queryRows, ...this.highlight.resultRows])];
    const pointSize = { width: 10, height: 10 };
    const obstacles = rows.map((row) => ({ ...this.#getScreenPosition(row), ...pointSize }));
    return rows.flatMap((row, index) => {
      const { x, y } = obstacles[index];
      if (x < bounds.left || x > bounds.right || y < 0 || y > bounds.bottom) return [];
      const width = this.#measureBadge(row) + 3;
      const box = findFreeBox({ x, y }, width, BADGE_HEIGHT + 3, obstacles, bounds);
      if (box) obstacles.push(box);
      return box ? [{ row, ...box }] : [];
    });
  }

  /** Set the badge font, and return the width of the badge of `row`. */
  #measureBadge(row) {
    this.context.font = `600 13.5px ${this.fontFamily}`;
    return this.context.measureText(this.labelLayout.texts[row]).width + 18;
  }

  #drawHighlight(badges) {
    const { context, colors, hoveredRow } = this;
    const { queryRows, edges } = this.highlight;
    context.strokeStyle = context.fillStyle = colors.accent;
    for (const { source, target, isDirected } of edges) {
      context.globalAlpha = isDirected ? 0.9 : 0.35;
      context.lineWidth = isDirected ? 2 : 1.2;
      const [start, end] = [source, target].map((row) => this.#getScreenPosition(row));
      drawLine(context, start, end, isDirected);
    }
    context.globalAlpha = context.lineWidth = 1;
    if (hoveredRow !== undefined && !badges.some((badge) => badge.row === hoveredRow)) {
      const { x, y } = this.#getScreenPosition(hoveredRow);
      badges = [...badges, { row: hoveredRow, x, y: y - 19 }];
    }
    for (const badge of badges) {
      const point = this.#getScreenPosition(badge.row);
      drawLine(context, point, badge);
      drawCircle(context, point, queryRows.includes(badge.row) ? 6 : 4);
    }
    for (const { row, x, y } of badges) {
      const isEmphasized = queryRows.includes(row) || row === hoveredRow;
      const width = this.#measureBadge(row);
      context.beginPath();
      context.roundRect(x - width / 2, y - BADGE_HEIGHT / 2, width, BADGE_HEIGHT, BADGE_HEIGHT / 2);
      context.fillStyle = isEmphasized ? colors.accent : colors.surface;
      context.fill();
      context.stroke();
      context.fillStyle = isEmphasized ? colors.surface : colors.text;
      context.fillText(this.labelLayout.texts[row], x, y + 0.5);
    }
  }
}

function drawCircle(context, { x, y }, radius) {
  context.beginPath();
  context.arc(x, y, radius, 0, 2 * Math.PI);
  context.fill();
}

function drawLine(context, start, end, hasArrowhead = false) {
  const angle = Math.atan2(start.y - end.y, start.x - end.x);
  const offsetFromEnd = (distance, rotation = 0) => [
    end.x + distance * Math.cos(angle + rotation),
    end.y + distance * Math.sin(angle + rotation),
  ];
  const tip = offsetFromEnd(hasArrowhead ? 8 : 0);
  context.beginPath();
  context.moveTo(start.x, start.y);
  context.lineTo(...tip);
  if (hasArrowhead) {
    context.moveTo(...offsetFromEnd(18, 0.3));
    context.lineTo(...tip);
    context.lineTo(...offsetFromEnd(18, -0.3));
  }
  context.stroke();
}
