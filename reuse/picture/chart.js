// Draws a region of a layout on a canvas.

import { formatBytes } from "./layout.js";

const MARGIN = { left: 84, right: 16, top: 16, bottom: 40 };
const COLOURS = ["#7ea6e0", "#f2b27a", "#8fca9b", "#c6a3dd", "#e9cf72", "#7fcfd3", "#e9a0b4"];
const INK = "#1c2330";
const ACCENT = "#c2261d";
const FAINT = "#e4e7ec";

// A pixel as ImageData stores it, on a little-endian machine.
function pixelOf(colour) {
  const [red, green, blue] = colour.match(/\w\w/g).map((hex) => Number.parseInt(hex, 16));
  return (0xff << 24) | (blue << 16) | (green << 8) | red;
}

export class Chart {
  constructor(canvas, layout) {
    this.canvas = canvas;
    this.context = canvas.getContext("2d");
    this.layout = layout;
    this.all = { left: 0, right: layout.end, bottom: 0, top: layout.top * 1.05 };
    this.view = this.all;
    this.matches = null; // A Set, during a search.
    this.selected = -1;
  }

  get width() {
    return Math.max(this.canvas.clientWidth - MARGIN.left - MARGIN.right, 1);
  }

  get height() {
    return Math.max(this.canvas.clientHeight - MARGIN.top - MARGIN.bottom, 1);
  }

  // The time and address under a point of the canvas.
  locate(x, y) {
    const { left, right, bottom, top } = this.view;
    return {
      time: left + ((x - MARGIN.left) / this.width) * (right - left),
      address: top - ((y - MARGIN.top) / this.height) * (top - bottom),
    };
  }

  // Shows a region, moved and limited to lie within the whole.
  show({ left, right, bottom, top }) {
    const fit = (from, to, limit) => {
      const span = Math.min(Math.max(to - from, 2, limit * 1e-12), limit);
      const start = Math.min(Math.max((from + to - span) / 2, 0), limit - span);
      return [start, start + span];
    };
    [left, right] = fit(left, right, this.all.right);
    [bottom, top] = fit(bottom, top, this.all.top);
    this.view = { left, right, bottom, top };
    this.redraw();
  }

  redraw() {
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      this.draw();
    });
  }

  draw() {
    const { canvas, context, width, height } = this;
    const { left, right, bottom, top } = this.view;
    this.x = (time) => ((time - left) / (right - left)) * width;
    this.y = (address) => ((top - address) / (top - bottom)) * height;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    const roomy = this.drawBuffers();
    context.scale(devicePixelRatio, devicePixelRatio);
    context.translate(MARGIN.left, MARGIN.top);
    context.font = "12px system-ui, sans-serif";
    context.textBaseline = "middle";
    this.drawAxes();
    context.beginPath();
    context.rect(0, 0, width, height);
    context.clip();
    for (const box of roomy) this.drawLabel(box);
    this.drawCurve();
    this.drawPeak();
  }

  // Fills pixels directly, which is far quicker than a call for each rectangle.
  // Returns those that are large enough for an outline, or are selected.
  drawBuffers() {
    const { layout, matches, width, height, x, y } = this;
    const scale = devicePixelRatio;
    const image = new ImageData(Math.ceil(width * scale), Math.ceil(height * scale));
    const pixels = new Uint32Array(image.data.buffer);
    const roomy = [];
    let index;
    let pixel;
    const fill = (lower, upper, bottom, top) => {
      const x0 = Math.max(x(lower), -2);
      const x1 = Math.min(x(upper), width + 2);
      const y0 = Math.max(y(top), -2);
      const y1 = Math.min(y(bottom), height + 2);
      if (x1 <= 0 || y1 <= 0 || x0 >= width || y0 >= height) return;
      // A match takes a few pixels however small it is.
      const least = matches?.has(index) ? 3 : 1;
      const from = Math.max(Math.floor(x0 * scale), 0);
      const to = Math.min(Math.max(Math.floor(x1 * scale), from + least), image.width);
      const first = Math.max(Math.floor(y0 * scale), 0);
      const last = Math.min(Math.max(Math.floor(y1 * scale), first + least), image.height);
      for (let row = first; row < last; row++) {
        pixels.fill(pixel, row * image.width + from, row * image.width + to);
      }
      if ((x1 - x0 > 5 && y1 - y0 > 5) || index === this.selected) {
        roomy.push({ index, x: x0, y: y0, width: x1 - x0, height: y1 - y0 });
      }
    };
    const palette = COLOURS.map(pixelOf);
    const paint = (indices, colours) => {
      for (index of indices) {
        pixel = colours[index % colours.length];
        layout.rectangles(index, fill);
      }
    };
    paint(layout.order, matches ? [pixelOf(FAINT)] : palette);
    paint(matches ?? [], palette);
    this.context.putImageData(image, MARGIN.left * scale, MARGIN.top * scale);
    // Of aliases that coincide, only the last one drawn shows.
    return [
      ...new Map(roomy.map((box) => [[box.x, box.y, box.width, box.height].join(), box])).values(),
    ];
  }

  drawLabel({ index, x, y, width, height }) {
    const { context } = this;
    const selected = index === this.selected;
    context.strokeStyle = selected ? ACCENT : "#1c233055";
    context.lineWidth = selected ? 3 : 0.5;
    context.strokeRect(x, y, width, height);
    const id = this.layout.buffers.id[index];
    const letters = Math.floor((width - 10) / 7);
    if (height < 16 || letters < Math.min(id.length, 10)) return;

    context.fillStyle = INK;
    context.textAlign = "center";
    const label = id.length > letters ? `${id.slice(0, letters - 1)}…` : id;
    context.fillText(label, x + width / 2, y + height / 2, width - 6);
  }

  drawAxes() {
    const { context, layout, width, height } = this;
    const { left, right, bottom, top } = this.view;
    context.fillStyle = INK;
    context.strokeStyle = "#9aa3b2";
    context.strokeRect(0, 0, width, height);
    context.textAlign = "right";
    const bytes = 2 ** Math.max(Math.ceil(Math.log2(((top - bottom) * 50) / height)), 0);
    const digits = Math.max(4, Math.ceil(Math.log10(top / bytes)) + 2);
    for (let i = Math.ceil(bottom / bytes); i * bytes <= top; i++) {
      context.fillText(formatBytes(i * bytes, digits), -8, this.y(i * bytes), MARGIN.left - 10);
      context.fillRect(-4, this.y(i * bytes), 4, 1);
    }
    context.textAlign = "center";
    const room = context.measureText(layout.timeOf(right)).width + 50;
    const least = Math.max(((right - left) * room) / width, 1);
    const decade = 10 ** Math.floor(Math.log10(least));
    const step = decade * [1, 2, 5, 10].find((factor) => factor * decade >= least);
    const phase = Number(layout.timeOf(0) % BigInt(step));
    for (let time = Math.ceil((left + phase) / step) * step - phase; time <= right; time += step) {
      context.fillText(layout.timeOf(time), this.x(time), height + 14);
      context.fillRect(this.x(time), height, 1, 4);
    }
    context.fillText(layout.data.timeUnit, width / 2, height + 31);
  }

  // Where steps share a pixel's column, only the most is drawn.
  drawCurve() {
    const { context, width, x, y } = this;
    const { time, bytes } = this.layout.data.live;
    context.beginPath();
    const columnOf = (step) => Math.round(Math.min(Math.max(x(time[step]), -2), width + 2));
    for (let step = 0; step + 1 < time.length; ) {
      const column = columnOf(step);
      let most = bytes[step++];
      while (step + 1 < time.length && columnOf(step) === column) {
        most = Math.max(most, bytes[step++]);
      }
      context.lineTo(column, y(most));
      context.lineTo(column, y(bytes[step - 1]));
      context.lineTo(columnOf(step), y(bytes[step - 1]));
    }
    context.strokeStyle = INK;
    context.lineWidth = 1.25;
    context.stroke();
  }

  drawPeak() {
    const { context, layout, width, height } = this;
    const { time, end, bytes } = layout.peak;
    const x = this.x((time + end) / 2);
    if (x < 0 || x > width) return;
    context.fillStyle = ACCENT;
    context.fillRect(x - 0.5, 0, 1, height);
    context.textAlign = x < width / 2 ? "left" : "right";
    context.fillText(`peak: ${formatBytes(bytes)} live`, x + (x < width / 2 ? 6 : -6), 11);
  }
}
