// Mouse, touch and keyboard input on the map. Distances are in CSS pixels.

const MAX_CLICK_MOVEMENT = 8;
const MOUSE_HIT_RADIUS = 10;
const TOUCH_HIT_RADIUS = 22;
const KEY_PAN_DISTANCE = 120;
const PAN_KEYS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const ZOOM_KEYS = { "+": 2, "=": 2, "-": 0.5 };

/** `onSelect` receives the selected row, or undefined for a click on the background. */
function addGestureListeners(mapView, onSelect) {
  const { canvas, camera } = mapView;
  const activePointers = new Map();
  let dragDistance = 0;
  let hitRadius = MOUSE_HIT_RADIUS;
  const getPosition = (event) => ({ x: event.offsetX, y: event.offsetY });

  function addRenderingListener(type, handleEvent) {
    const listener = (event) => {
      handleEvent(event);
      mapView.requestRender();
    };
    canvas.addEventListener(type, listener, { passive: false });
  }

  /** Return the midpoint of the first two active pointers, and the distance between them. */
  function measurePinch() {
    const [a, b = a] = activePointers.values();
    return { x: (a.x + b.x) / 2, y: (a.y + b.y) / 2, distance: Math.hypot(a.x - b.x, a.y - b.y) };
  }

  addRenderingListener("pointerdown", (event) => {
    if (event.button) return;
    canvas.setPointerCapture(event.pointerId);
    dragDistance = activePointers.size ? Infinity : 0;
    hitRadius = event.pointerType === "touch" ? TOUCH_HIT_RADIUS : MOUSE_HIT_RADIUS;
    activePointers.set(event.pointerId, getPosition(event));
  });
  canvas.addEventListener("pointermove", (event) => {
    if (!activePointers.has(event.pointerId)) {
      return mapView.setHoveredRow(mapView.findRowAt(getPosition(event), MOUSE_HIT_RADIUS));
    }
    const previous = measurePinch();
    activePointers.set(event.pointerId, getPosition(event));
    const current = measurePinch();
    dragDistance += Math.hypot(current.x - previous.x, current.y - previous.y);
    camera.panBy(current.x - previous.x, current.y - previous.y);
    if (previous.distance && current.distance) {
      camera.zoomBy(current.distance / previous.distance, current);
    }
    mapView.requestRender();
  });
  for (const type of ["pointerup", "pointercancel"]) {
    addRenderingListener(type, (event) => activePointers.delete(event.pointerId));
  }
  addRenderingListener("pointerleave", () => mapView.setHoveredRow(undefined));
  addRenderingListener("click", (event) => {
    if (dragDistance >= MAX_CLICK_MOVEMENT) return;
    onSelect(mapView.findRowAt(getPosition(event), hitRadius));
  });

  addRenderingListener("wheel", (event) => {
    event.preventDefault();
    const pixelDelta = event.deltaY * (event.deltaMode ? 33 : 1);
    // Browsers report a trackpad pinch as wheel events with ctrlKey set and a small delta.
    const factor = 2 ** clamp(-pixelDelta / (event.ctrlKey ? 70 : 220), -1, 1);
    camera.zoomBy(factor, getPosition(event), Math.abs(pixelDelta) < 40 ? 0 : STEP_DURATION_MS);
    mapView.setHoveredRow(undefined);
  });

  addRenderingListener("keydown", (event) => {
    const { key } = event;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (key in PAN_KEYS) {
      const [dx, dy] = PAN_KEYS[key];
      camera.panBy(dx * KEY_PAN_DISTANCE, dy * KEY_PAN_DISTANCE, STEP_DURATION_MS);
    } else if (key in ZOOM_KEYS) {
      camera.zoomBy(ZOOM_KEYS[key], camera.center, STEP_DURATION_MS);
    } else if (key === "0") {
      camera.moveTo(camera.fullView, FLY_TO_DURATION_MS);
    } else if (key === "Enter") {
      onSelect(mapView.findRowAt(camera.center, Infinity));
    } else {
      return;
    }
    event.preventDefault();
  });
}
