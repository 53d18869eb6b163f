// The page. Its whole state is in the address, so that a view can be linked to.

(() => {
  const { ours, topics, machines } = window.dashboard;
  const { along, besidePeers, overCommits, format, label, unique } = window.charts;
  const [selection, nav, main] = ["#selection", "nav", "main"].map((s) =>
    document.querySelector(s),
  );
  const axes = { size: (n) => format(n, "B"), threads: String };
  const state = () => new URLSearchParams(location.hash.slice(1));

  function add(parent, tag, properties = {}) {
    return parent.appendChild(Object.assign(document.createElement(tag), properties));
  }

  function addressWith(key, value) {
    const next = state();
    next.set(key, value);
    return `#${next}`;
  }

  const chosen = (key, values) => values.find((v) => `${v}` === state().get(key)) ?? values[0];

  // Adds a menu, and returns its choice.
  function menu(parent, key, values, describe = String) {
    const value = chosen(key, values);
    const select = add(add(parent, "label", { textContent: key }), "select", { id: key });
    for (const v of values) select.add(new Option(describe(v), v, false, v === value));
    select.onchange = () => location.assign(addressWith(key, select.value));
    return value;
  }

  // Adds a section, and returns its row of controls and its body.
  function section(id, textContent) {
    const element = add(main, "section", { id });
    const controls = add(element, "div", { className: "controls" });
    add(controls, "h3", { textContent });
    return [controls, add(element, "div")];
  }

  function table(parent, series, commit) {
    const { unit, higher_is_better: higher } = series[0].metric;
    const subjects = unique(series.map(label));
    const element = add(parent, "table");
    const head = add(add(element, "thead"), "tr");
    for (const textContent of ["case", ...subjects]) add(head, "th", { textContent });
    const body = add(element, "tbody");
    for (const [name, group] of Map.groupBy(series, (s) => s.case)) {
      const row = add(body, "tr");
      add(row, "th", { textContent: name });
      const values = new Map(group.map((s) => [label(s), s.values[commit]]));
      const best = (higher ? Math.max : Math.min)(...values.values());
      for (const value of subjects.map((subject) => values.get(subject))) {
        const textContent = value === undefined ? "" : format(value, unit);
        const isBest = values.size > 1 && textContent === format(best, unit);
        add(row, "td", { textContent, className: isBest ? "best" : "" });
      }
    }
  }

  function drawAlongAxes(series, commit) {
    for (const [axis, other] of [Object.keys(axes), Object.keys(axes).reverse()]) {
      const [controls, body] = section(`by-${axis}`, `By ${axis}`);
      const places = unique(series.map((s) => s.at[other])).sort((a, b) => a - b);
      const place = menu(controls, other, places, axes[other]);
      const shown = series.filter((s) => s.at[other] === place);
      along(body, axis, shown, commit, axes[axis]);
    }
  }

  function drawTopic(machine, topic, commit) {
    const all = machine.series.filter((s) => s.topic === topic);
    all.sort((a, b) => (b.subject === ours) - (a.subject === ours));
    const present = all.filter((s) => commit in s.values);
    const heading = add(main, "div", { className: "controls" });
    add(heading, "h2", { textContent: topic });
    if (Object.hasOwn(topics, topic)) add(main, "p", { textContent: topics[topic] });
    if (all.some((s) => s.source === "simulated")) {
      const textContent = "Figures marked (simulated) do not come from a real GPU.";
      add(main, "p", { className: "notice", textContent });
    }
    if (present.length === 0) add(main, "p", { textContent: "Not recorded at this commit." });

    const onAxes = present.filter((s) => Object.keys(axes).every((axis) => axis in s.at));
    if (onAxes.length > 0) drawAlongAxes(onAxes, commit);
    const peers = onAxes.length === 0 && present.length > 0 && section("peers", "Beside peers");
    const [controls, body] = section("commits", "Over commits");
    const metric = menu(
      peers ? peers[0] : controls,
      "metric",
      unique(all.map((s) => s.metric.name)),
    );
    const ofMetric = all.filter((s) => s.metric.name === metric);
    const name = menu(controls, "case", unique(ofMetric.map((s) => s.case)));
    const ofCase = ofMetric.filter((s) => s.case === name);
    overCommits(body, ofCase, machine.commits);

    const shown = ofMetric.filter((s) => commit in s.values);
    if (shown.length === 0) return;
    if (peers) besidePeers(peers[1], shown, commit);
    table(section("figures", `Figures: ${metric}`)[1], shown, commit);
  }

  function draw() {
    const [focused, scrolled] = [document.activeElement.id, window.scrollY];
    for (const chart of main.querySelectorAll(".js-plotly-plot")) Plotly.purge(chart);
    for (const element of [selection, nav, main]) element.replaceChildren();

    const names = machines.map((m) => m.name);
    const machine = machines[names.indexOf(menu(selection, "machine", names))];
    const ids = machine.commits.map((c) => c.short);
    const describe = (id) => `${id} ${machine.commits[ids.indexOf(id)].subject}`;
    const commit = ids.indexOf(menu(selection, "commit", ids.toReversed(), describe));
    for (const { part, error } of machine.failures.filter((f) => f.commit === commit)) {
      add(main, "p", { className: "notice failure", textContent: `${part} failed: ${error}` });
    }

    const recorded = unique(machine.series.map((s) => s.topic)).sort();
    const ordered = unique([
      ...Object.keys(topics).filter((t) => recorded.includes(t)),
      ...recorded,
    ]);
    const topic = chosen("topic", ordered);
    for (const textContent of ordered) {
      const link = add(nav, "a", { textContent, href: addressWith("topic", textContent) });
      if (textContent === topic) link.ariaCurrent = "page";
    }
    if (topic !== undefined) drawTopic(machine, topic, commit);
    if (focused) {
      document.getElementById(focused)?.focus({ preventScroll: true });
      window.scrollTo(0, scrolled);
    }
  }

  window.addEventListener("hashchange", draw);
  draw();
})();
