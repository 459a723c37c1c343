// Rasterizes the background and one point per word directly into a pixel buffer.
//
// This is much faster than one canvas call per point, and needs no GPU.

const SUBPIXEL_COUNT = 4; // The positions within a pixel, per axis, at which a point can be drawn.
const OKLAB_TO_LMS = [[0.3963, 0.2158], [-0.1056, -0.0639], [-0.0895, -1.2915]];
const LMS_TO_LINEAR_RGB = [
  [4.0767, -3.3077, 0.231],
  [-1.2684, 2.6098, -0.3413],
  [-0.0042, -0.7034, 1.7076],
];

/** Pack an opaque color into the 32-bit layout of ImageData. */
const packPixel = ([red, green, blue]) => 0xff000000 | (blue << 16) | (green << 8) | red;

/** Convert from OKLCH, where all hues have equal perceived lightness, to RGB from 0 to 255. */
function convertOklchToRgb(lightness, chroma, hue) {
  const angle = (hue * Math.PI) / 180;
  const [a, b] = [chroma * Math.cos(angle), chroma * Math.sin(angle)];
  const [long, medium, short] = OKLAB_TO_LMS.map(([u, v]) => (lightness + u * a + v * b) ** 3);
  return LMS_TO_LINEAR_RGB.map(([u, v, w]) => clamp(u * long + v * medium + w * short, 0, 1)).map(
    (intensity) => Math.round(255 * Math.max(1.055 * intensity ** (1 / 2.4) - 0.055, 0)),
  );
}

/** Return a square alpha mask of a point for each subpixel offset, in units of 1/256. */
function createAlphaMasks(radius, maskSize, opacity) {
  return new Uint8Array(SUBPIXEL_COUNT ** 2 * maskSize ** 2).map((_, index) => {
    const [x, y] = [index % maskSize, Math.floor(index / maskSize) % maskSize];
    const maskIndex = Math.floor(index / maskSize ** 2);
    const dx = x + 0.5 - radius - ((maskIndex % SUBPIXEL_COUNT) + 0.5) / SUBPIXEL_COUNT;
    const dy = y + 0.5 - radius - (Math.floor(maskIndex / SUBPIXEL_COUNT) + 0.5) / SUBPIXEL_COUNT;
    return 255 * opacity * clamp(radius + 0.5 - Math.sqrt(dx * dx + dy * dy), 0, 1);
  });
}

class PointRenderer {
  constructor(points, hues) {
    this.points = points;
    this.hues = hues;
  }

  /** `background` is a hexadecimal color, such as #fbfaf7. */
  setColors(background, lightness) {
    const hues = [...new Set(this.hues)];
    const palette = new Map(hues.map((hue) => [hue, convertOklchToRgb(lightness, 0.14, hue)]));
    this.background = packPixel(background.match(/\w\w/g).map((hex) => parseInt(hex, 16)));
    this.colors = Int32Array.from(this.hues, (hue) => packPixel(palette.get(hue)));
  }

  /** Fill the canvas. The map's origin (`x`, `y`), `scale` and `radius` are in device pixels. */
  drawPoints(context, { x, y, scale, radius, opacity }) {
    const { width, height } = context.canvas;
    if (this.image?.width !== width || this.image.height !== height) {
      this.image = new ImageData(width, height);
    }
    const { points, colors } = this;
    const pixels = new Int32Array(this.image.data.buffer).fill(this.background);
    const maskSize = Math.ceil(2 * radius + 1);
    const masks = createAlphaMasks(radius, maskSize, opacity);
    for (let row = 0; row < colors.length; row++) {
      const left = x + points[2 * row] * scale - radius;
      const top = y + points[2 * row + 1] * scale - radius;
      if (left < 0 || top < 0 || left + maskSize > width || top + maskSize > height) continue;
      const redBlue = colors[row] & 0xff00ff; // One multiplication blends both channels.
      const green = colors[row] & 0xff00;
      const subpixelX = (left * SUBPIXEL_COUNT) & (SUBPIXEL_COUNT - 1);
      const subpixelY = (top * SUBPIXEL_COUNT) & (SUBPIXEL_COUNT - 1);
      let maskOffset = (subpixelY * SUBPIXEL_COUNT + subpixelX) * maskSize * maskSize;
      for (let scanline = 0; scanline < maskSize; scanline++) {
        const start = ((top | 0) + scanline) * width + (left | 0);
        for (let index = start; index < start + maskSize; index++) {
          const alpha = masks[maskOffset++];
          const pixel = pixels[index];
          const redBlueSum = Math.imul(redBlue, alpha) + Math.imul(pixel & 0xff00ff, 256 - alpha);
          const greenSum = green * alpha + (pixel & 0xff00) * (256 - alpha);
          pixels[index] = 0xff000000 | ((redBlueSum >> 8) & 0xff00ff) | ((greenSum >> 8) & 0xff00);
        }
      }
    }
    context.putImageData(this.image, 0, 0);
  }
}
