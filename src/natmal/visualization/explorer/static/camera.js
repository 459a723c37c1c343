// The visible region of the map. In world coordinates, the map is 1 wide and centered on 0.

const MIN_FULL_VIEW_SCALE = 128; // A scale is the width of the whole map, in pixels.
const MAX_SCALE = 2 ** 17;
const STEP_DURATION_MS = 180;
const FLY_TO_DURATION_MS = 700;

const clamp = (value, min, max) => Math.max(min, Math.min(value, max));

class Camera {
  constructor() {
    this.view = { x: 0, y: 0, scale: 1 }; // x and y are the world coordinates of the center.
    this.animation = null;
  }

  /** Set `bounds` {left, right, bottom}, the part of the canvas that the panel does not cover. */
  setBounds(bounds) {
    const isFullView = !this.bounds || this.targetView.scale === this.fullView.scale;
    this.bounds = bounds;
    this.width = bounds.right - bounds.left;
    this.center = { x: bounds.left + this.width / 2, y: bounds.bottom / 2 };
    const scale = Math.max(Math.min(this.width - 40, bounds.bottom - 64), MIN_FULL_VIEW_SCALE);
    this.fullView = { x: 0, y: 0, scale };
    if (isFullView) this.moveTo({ ...this.targetView, scale }, this.animation?.durationMs);
  }

  get targetView() {
    return this.animation?.endView ?? this.view;
  }

  worldToScreen(x, y) {
    const { view, center } = this;
    return { x: center.x + (x - view.x) * view.scale, y: center.y + (y - view.y) * view.scale };
  }

  moveTo({ x, y, scale }, durationMs = 0) {
    const endView = { x: clamp(x, -0.55, 0.55), y: clamp(y, -0.55, 0.55), scale };
    if (durationMs && !matchMedia("(prefers-reduced-motion)").matches) {
      this.animation = { startView: this.view, endView, durationMs, startTime: performance.now() };
    } else {
      this.animation = null;
      this.view = endView;
    }
  }

  panBy(dx, dy, durationMs = 0) {
    const { x, y, scale } = durationMs ? this.targetView : this.view;
    this.moveTo({ x: x - dx / scale, y: y - dy / scale, scale }, durationMs);
  }

  /** Multiply the scale by `factor`, keeping the screen position `anchor` fixed. */
  zoomBy(factor, anchor = this.center, durationMs = 0) {
    const view = durationMs ? this.targetView : this.view;
    const scale = clamp(view.scale * factor, this.fullView.scale / 1.5, MAX_SCALE);
    const computeCenter = (axis) =>
      view[axis] + (anchor[axis] - this.center[axis]) * (1 / view.scale - 1 / scale);
    this.moveTo({ x: computeCenter("x"), y: computeCenter("y"), scale }, durationMs);
  }

  /** Animate to the view that `points` fill, with a scale of at most `maxScale`. */
  fitPoints(points, maxScale) {
    const [xExtent, yExtent] = ["x", "y"].map((axis) => {
      const values = points.map((point) => point[axis]);
      const [min, max] = [Math.min(...values), Math.max(...values)];
      return { center: (min + max) / 2, size: max - min };
    });
    const fitScale = 0.7 * Math.min(this.width / xExtent.size, this.bounds.bottom / yExtent.size);
    const scale = Math.max(this.fullView.scale, Math.min(fitScale, maxScale));
    this.moveTo({ x: xExtent.center, y: yExtent.center, scale }, FLY_TO_DURATION_MS);
  }

  /** Update the view for `timestamp`, if an animation is running. */
  advanceAnimation(timestamp) {
    if (!this.animation) return;
    const { startView, endView, durationMs, startTime } = this.animation;
    const isStep = durationMs === STEP_DURATION_MS;
    const time = clamp((timestamp - startTime) / durationMs, 0, 1);
    const progress = isStep ? 1 - (1 - time) ** 3 : time * time * (3 - 2 * time);
    const pixelSize = startView.scale ** (progress - 1) * endView.scale ** -progress;
    // Panning in proportion to the change in pixel size keeps one point fixed on the screen.
    const sizeChange = 1 / endView.scale - 1 / startView.scale;
    const isZooming = Math.abs(sizeChange) > pixelSize / 100;
    const panProgress = isZooming ? (pixelSize - 1 / startView.scale) / sizeChange : progress;
    // An animation over a long distance zooms out midway.
    const distance = Math.hypot(endView.x - startView.x, endView.y - startView.y);
    const excessDistance = Math.max(distance / this.fullView.scale - Math.abs(sizeChange), 0);
    const zoomOutOffset = isStep ? 0 : 3 * progress * (1 - progress) * excessDistance;
    const interpolate = (axis) => startView[axis] + panProgress * (endView[axis] - startView[axis]);
    const scale = 1 / (pixelSize + zoomOutOffset);
    this.view = { x: interpolate("x"), y: interpolate("y"), scale };
    if (time === 1) this.moveTo(endView);
  }
}
