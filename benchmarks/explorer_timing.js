// Evaluated in the explorer's page by explorer.py. One wheel event per frame zooms in 44 times,
// and then out again.
async function measureTimings() {
  const timestamps = [];
  for (let frame = 0; frame <= 240; frame++) {
    const wheel = { deltaY: frame < 120 ? -10 : 10, clientX: 800, clientY: 400 };
    document.getElementById("map").dispatchEvent(new WheelEvent("wheel", wheel));
    timestamps.push(await new Promise(requestAnimationFrame));
  }
  return {
    loadMilliseconds: performance.getEntriesByType("navigation")[0].domComplete,
    frameMilliseconds: timestamps.slice(1).map((timestamp, index) => timestamp - timestamps[index]),
  };
}
measureTimings();
