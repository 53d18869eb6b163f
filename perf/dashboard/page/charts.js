// The charts, drawn by Plotly. A series is one subject's figure for one case, over commits.

window.charts = (() => {
  const { ours, machines } = window.dashboard;
  const peerColours = ["#e07b00", "#2a9d6f", "#c23b6e", "#8a63c7", "#8c6d46", "#6b7785", "#b3a100"];

  // Plotly reads some tags in its labels.
  const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
  const unique = (items) => [...new Set(items)];
  const label = ({ subject, source }) =>
    source === "measured" ? subject : `${subject} (${source})`;
  const title = ({ name, unit }) => plain(unit ? `${name}, ${unit}` : name);

  function format(value, unit) {
    const steps = {
      B: [1024, "B", "KiB", "MiB", "GiB", "TiB"],
      ns: [1000, "ns", "µs", "ms", "s"],
    };
    const [base, ...names] = steps[unit] ?? [1, unit];
    let step = 0;
    while (step + 1 < names.length && value >= base ** (step + 1)) step++;
    const scaled = value / base ** step;
    const digits = scaled >= 1000 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 };
    return `${scaled.toLocaleString("en", digits)} ${names[step]}`.trim();
  }

  // A peer keeps its colour on all the charts of a topic.
  const everySeries = machines.flatMap((machine) => machine.series);
  function colour({ topic, subject }) {
    if (subject === ours) return "#0b5cd5";
    const peers = everySeries.filter((s) => s.topic === topic && s.subject !== ours);
    return peerColours[unique(peers.map((s) => s.subject)).indexOf(subject) % peerColours.length];
  }

  function pointOf(series, commit, note = series.case) {
    const value = series.values[commit];
    return { series, value, text: plain(`${note}: ${format(value, series.metric.unit)}`) };
  }

  // One trace for each subject, from points that have been given a place.
  function traces(points, extra) {
    return [...Map.groupBy(points, (point) => label(point.series))].map(([name, group]) => {
      const { series } = group[0];
      const measured = series.source === "measured";
      const isOurs = series.subject === ours;
      const color = colour(series);
      return {
        name: plain(name),
        legendgroup: name,
        mode: "lines+markers",
        x: group.map((point) => point.place),
        y: group.map((point) => point.value),
        text: group.map((point) => point.text),
        hoverinfo: "text+name",
        zorder: isOurs ? 1 : 0,
        line: { color, width: isOurs ? 3 : 1.5, dash: measured ? "solid" : "dot" },
        marker: {
          color,
          size: isOurs ? 9 : 7,
          symbol: measured ? "circle" : "diamond-open",
          line: { width: measured ? 0 : 2 },
        },
        ...extra,
      };
    });
  }

  // Logarithmic where the values span a wide range, unless that would hide a zero.
  function valueAxis(points) {
    const values = points.map((point) => point.value).sort((a, b) => a - b);
    const wide = values[0] > 0 && values.at(-1) > 20 * values[0];
    const scale = wide ? { type: "log", dtick: 1 } : { rangemode: "tozero" };
    return { ...scale, exponentformat: "SI", automargin: true };
  }

  function plot(element, data, layout) {
    const common = {
      height: 300,
      margin: { l: 60, r: 20, t: 50, b: 45 },
      font: { family: "system-ui, sans-serif" },
      showlegend: true,
      legend: { orientation: "h", x: 0, y: 1, yref: "container", yanchor: "top" },
      hoverlabel: { namelength: -1 },
    };
    const config = { responsive: true, displayModeBar: false };
    Plotly.newPlot(element, data, { ...common, ...layout }, config);
  }

  // A panel for each metric, along a numeric axis.
  function along(element, axis, series, commit, formatPlace) {
    const metrics = [...Map.groupBy(series, (s) => s.metric.name).values()];
    const layout = {
      grid: { rows: 1, columns: metrics.length, pattern: "independent", xgap: 0.3 },
    };
    const data = metrics.flatMap((group, index) => {
      const points = group
        .map((s) => ({ ...pointOf(s, commit), place: s.at[axis] }))
        // A call that is quicker than the clock's step reads as zero, and is drawn at 1.
        .map((point) => ({ ...point, value: Math.max(point.value, 1) }))
        .sort((a, b) => a.place - b.place);
      const tickvals = unique(points.map((point) => point.place));
      const n = index === 0 ? "" : index + 1;
      layout[`xaxis${n}`] = { type: "log", tickvals, ticktext: tickvals.map(formatPlace) };
      const text = title(group[0].metric);
      layout[`yaxis${n}`] = { ...valueAxis(points), title: { text, standoff: 4 } };
      return traces(points, { xaxis: `x${n}`, yaxis: `y${n}`, showlegend: index === 0 });
    });
    plot(element, data, layout);
  }

  // A row for each case, with a dot for each subject.
  function besidePeers(element, series, commit) {
    const points = series.map((s) => ({ ...pointOf(s, commit), place: plain(s.case) }));
    const cases = unique(points.map((point) => point.place));
    const data = traces(points, { mode: "markers" }).map((t) => ({ ...t, x: t.y, y: t.x }));
    plot(element, data, {
      height: 130 + 22 * cases.length,
      xaxis: { ...valueAxis(points), title: { text: title(series[0].metric) } },
      yaxis: {
        type: "category",
        categoryarray: cases,
        range: [cases.length - 0.5, -0.5],
        dtick: 1,
        automargin: true,
      },
    });
  }

  function overCommits(element, series, commits) {
    const points = series.flatMap((s) =>
      Object.keys(s.values).map((index) => {
        const { short, subject } = commits[index];
        return { ...pointOf(s, index, `${short} ${subject}`), place: short };
      }),
    );
    plot(element, traces(points), {
      xaxis: { type: "category", categoryarray: commits.map((c) => c.short), automargin: true },
      yaxis: { ...valueAxis(points), title: { text: title(series[0].metric) } },
    });
  }

  return { along, besidePeers, overCommits, format, label, unique };
})();
