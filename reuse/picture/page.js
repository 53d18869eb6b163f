// Connects the page's controls to its chart. Text goes in by textContent alone.

import { Chart } from "./chart.js";
import { formatBytes, Layout } from "./layout.js";

const LISTED = 100;
const ALIASES_SHOWN = 4;

const element = (id) => document.getElementById(id);
const make = (tag, text) => Object.assign(document.createElement(tag), { textContent: text });
const count = (number) => number.toLocaleString("en-US");

const layout = new Layout(JSON.parse(element("data").textContent));
const { id, lower, upper, size, offset } = layout.buffers;
const canvas = element("canvas");
const chart = new Chart(canvas, layout);
const tip = element("tip");

function describeTime(relative) {
  const time = layout.timeOf(relative);
  const name = layout.data.timeNames[time];
  return `${layout.data.timeUnit} ${time}${name ? ` (${name})` : ""}`;
}

function select(i) {
  chart.selected = i;
  const length = Math.max(upper[i] - lower[i], 3);
  const reach = 3 * size[i];
  chart.show({
    left: lower[i] - length,
    right: upper[i] + length,
    bottom: offset[i] - reach,
    top: offset[i] + size[i] + reach,
  });
}

function list(heading, indices) {
  const more = indices.length > LISTED ? `, the largest ${LISTED}` : "";
  element("heading").textContent = heading + more;
  const rows = indices.slice(0, LISTED).map((i) => {
    const button = Object.assign(make("button"), { title: id[i], onclick: () => select(i) });
    button.append(make("span", id[i]), make("span", formatBytes(size[i])));
    const row = make("li");
    row.append(button);
    return row;
  });
  element("list").replaceChildren(...rows);
}

function search() {
  const text = element("search").value;
  const found = text ? layout.search(text) : layout.liveAt(layout.peak.time);
  chart.matches = text ? new Set(found) : null;
  chart.selected = -1;
  const what = text ? "found" : `live at the peak, ${describeTime(layout.peak.time)}`;
  list(`${count(found.length)} ${what}`, found);
  chart.redraw();
}

function hover(x, y) {
  const { time, address } = chart.locate(x, y);
  const { left, right, bottom, top } = chart.view;
  tip.hidden = time < left || time > right || address < bottom || address > top;
  if (tip.hidden) return;
  const around = (pixels) => {
    const from = chart.locate(x - pixels, y + pixels);
    const to = chart.locate(x + pixels, y - pixels);
    return layout.within({
      left: from.time,
      right: to.time,
      bottom: from.address,
      top: to.address,
    });
  };
  // A buffer under a pixel in size is still drawn as one.
  const exact = around(0);
  const found = exact.length ? exact : around(1);
  const parts = found
    .slice(-ALIASES_SHOWN)
    .reverse()
    .map(
      (i) =>
        `${id[i]}\n${count(size[i])} B (${formatBytes(size[i])}) at offset ${count(offset[i])}\n` +
        `live during [${layout.timeOf(lower[i])}, ${layout.timeOf(upper[i])})`,
    );
  if (found.length > ALIASES_SHOWN) parts.push(`and ${count(found.length - ALIASES_SHOWN)} more`);
  parts.push(`${describeTime(time)}: ${formatBytes(layout.liveBytes(time))} live`);
  tip.textContent = parts.join("\n\n");
  const beside = (at, extent, room) =>
    `${Math.max(at + extent + 14 > room ? at - extent - 14 : at + 14, 0)}px`;
  tip.style.left = tip.style.top = 0;
  const { offsetWidth, offsetHeight } = tip;
  tip.style.left = beside(x, offsetWidth, canvas.clientWidth);
  tip.style.top = beside(y, offsetHeight, canvas.clientHeight);
}

function zoom(x, y, across, up) {
  const { time, address } = chart.locate(x, y);
  const { left, right, bottom, top } = chart.view;
  chart.show({
    left: time + (left - time) * across,
    right: time + (right - time) * across,
    bottom: address + (bottom - address) * up,
    top: address + (top - address) * up,
  });
}

function pan(x, y) {
  const { left, right, bottom, top } = chart.view;
  const time = (x / chart.width) * (right - left);
  const bytes = (y / chart.height) * (top - bottom);
  chart.show({ left: left - time, right: right - time, bottom: bottom + bytes, top: top + bytes });
}

const zoomCentre = (factor) =>
  zoom(canvas.clientWidth / 2, canvas.clientHeight / 2, factor, factor);
const KEYS = new Map([
  ["+", () => zoomCentre(0.5)],
  ["=", () => zoomCentre(0.5)],
  ["-", () => zoomCentre(2)],
  ["ArrowLeft", () => pan(100, 0)],
  ["ArrowRight", () => pan(-100, 0)],
  ["ArrowUp", () => pan(0, 100)],
  ["ArrowDown", () => pan(0, -100)],
]);

canvas.onkeydown = (event) => void KEYS.get(event.key)?.();
canvas.onwheel = (event) => {
  event.preventDefault();
  const factor = 1.003 ** (event.deltaY || event.deltaX);
  zoom(event.offsetX, event.offsetY, event.altKey ? 1 : factor, event.shiftKey ? 1 : factor);
  hover(event.offsetX, event.offsetY);
};
canvas.onpointerdown = (event) => canvas.setPointerCapture(event.pointerId);
canvas.onpointermove = (event) => {
  if (canvas.hasPointerCapture(event.pointerId)) pan(event.movementX, event.movementY);
  hover(event.offsetX, event.offsetY);
};
canvas.onpointerleave = () => {
  tip.hidden = true;
};
canvas.ondblclick = element("reset").onclick = () => chart.show(chart.all);
element("peak").onclick = () => {
  const { time, end } = layout.peak;
  const reach = 10 * (end - time);
  chart.show({ ...chart.all, left: time - reach, right: end + reach });
};
element("search").oninput = search;
element("search").onkeydown = (event) => {
  if (event.key !== "Enter" || !chart.matches?.size) return;
  const found = [...chart.matches];
  select(found[(found.indexOf(chart.selected) + 1) % found.length]);
};
new ResizeObserver(() => chart.redraw()).observe(canvas);

document.title = element("title").textContent = layout.data.title;
for (const [label, value] of layout.data.facts) {
  element("facts").append(make("dt", label), make("dd", value));
}
search();
