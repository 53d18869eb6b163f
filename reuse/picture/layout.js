// The page's data, and the questions asked of it.

export class Layout {
  constructor(data) {
    this.data = data;
    this.buffers = data.buffers;
    const { id, upper, size, offset } = data.buffers;
    // Largest first, so that an alias is drawn over what it is a part of.
    this.order = id.map((_, i) => i).sort((a, b) => size[b] - size[a]);
    const { time, bytes } = data.live;
    const step = bytes.reduce((best, value, i) => (value > bytes[best] ? i : best), 0);
    this.peak = { time: time[step] ?? 0, end: time[step + 1] ?? 1, bytes: bytes[step] ?? 0 };
    this.end = upper.reduce((a, b) => Math.max(a, b), 1);
    this.top = offset.reduce((top, at, i) => Math.max(top, at + size[i]), this.peak.bytes || 1);
  }

  // Calls visit(lower, upper, bottom, top) for each rectangle that a buffer uses.
  rectangles(i, visit) {
    const { lower, upper, size, offset, gaps } = this.buffers;
    let time = lower[i];
    for (const [from, to, bottom, top] of gaps[i] ?? []) {
      if (time < from) visit(time, from, offset[i], offset[i] + size[i]);
      if (bottom < top) visit(from, to, offset[i] + bottom, offset[i] + top);
      time = to;
    }
    if (time < upper[i]) visit(time, upper[i], offset[i], offset[i] + size[i]);
  }

  // The buffers that reach into a region, largest first.
  within({ left, right, bottom, top }) {
    const found = [];
    let hit = false;
    const test = (lower, upper, from, to) => {
      hit ||= lower <= right && left < upper && from <= top && bottom < to;
    };
    for (const i of this.order) {
      hit = false;
      this.rectangles(i, test);
      if (hit) found.push(i);
    }
    return found;
  }

  liveAt(time) {
    return this.within({ left: time, right: time, bottom: 0, top: this.top });
  }

  liveBytes(time) {
    return this.data.live.bytes[this.data.live.time.findLastIndex((start) => start <= time)] ?? 0;
  }

  search(text) {
    this.lowerCase ??= this.buffers.id.map((id) => id.toLowerCase());
    const wanted = text.toLowerCase();
    return this.order.filter((i) => this.lowerCase[i].includes(wanted));
  }

  timeOf(relative) {
    return BigInt(this.data.origin) + BigInt(Math.floor(relative));
  }
}

export function formatBytes(bytes, digits = 4) {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 5);
  const value = Number((bytes / 1024 ** power).toPrecision(digits));
  return `${value} ${["B", "KiB", "MiB", "GiB", "TiB", "PiB"][power]}`;
}
