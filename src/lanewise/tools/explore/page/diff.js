// Two builds of one kernel, line against line.

const changeCount = (changes) => changes.filter(([, , isSame]) => !isSame).length;

class DiffView {
  constructor(entry) {
    const kernels = entry.sides.map(unpacked);
    const isWhole = (layer) => kernels.every((kernel) => !kernel?.[layer].absence);
    const layers = Object.keys(LAYERS).filter(isWhole);
    const layer = layers.includes(state.diffLayer)
      ? state.diffLayer
      : (layers.find((each) => each !== "source" && changeCount(entry.changes[each])) ??
        layers.at(-1));
    this.pairs = (entry.changes[layer] ?? []).map(([before, after, isSame, ...marks]) => ({
      isSame,
      marks,
      rows: [before, after].map((at, side) => kernels[side]?.[layer].rows[at]),
    }));
    this.scroller = new Scroller("Differences", this.pairs, drawPair);
    const chooser = el(
      "nav.switch",
      { "aria-label": "Layer" },
      switchButtons(
        layers.map((each) => [each, [LAYERS[each], el("b", {}, changeCount(entry.changes[each]))]]),
        layer,
        (diffLayer) => show({ diffLayer }),
      ),
    );
    const isSame = this.pairs.every((pair) => pair.isSame);
    const verdict = !layer
      ? "These builds have no layer in common."
      : isSame
        ? "No difference, but perhaps in the numbering of registers and labels."
        : "Registers and labels that are only renumbered do not count.";
    const stepper = (key, label, name) =>
      el(
        "button",
        { "aria-label": name, title: `${name} (${key})`, onclick: () => choose(this.onKey(key)) },
        label,
      );
    this.element = el(
      "div.panes",
      {},
      el(
        "section.pane.diff",
        {},
        el(
          "div.head",
          {},
          chooser,
          el("span.caption", {}, verdict),
          el("span.tally"),
          !isSame && [stepper("p", "↑", "Previous change"), stepper("n", "↓", "Next change")],
        ),
        el(
          "div.sides",
          {},
          DATA.titles.map((title, side) =>
            el(
              "span",
              {},
              el("code", {}, title),
              kernels[side] ? kernels[side][layer]?.caption : "has no such kernel",
            ),
          ),
        ),
        this.scroller.element,
      ),
    );
  }

  get rows() {
    return this.pairs.flatMap((pair) => pair.rows).filter(Boolean);
  }

  start() {
    const changed = this.pairs.flatMap((pair, at) => (pair.isSame ? [] : [at]));
    this.scroller.setTicks(changed);
    this.scroller.reveal(changed[0]);
  }

  paint() {
    paintRows(this.scroller.port);
  }

  positionOf(row) {
    return row ? this.pairs.findIndex((pair) => pair.rows.includes(row)) : -1;
  }

  reveal(row, takesFocus) {
    if (this.positionOf(row) >= 0) this.scroller.reveal(this.positionOf(row));
    if (takesFocus) this.scroller.port.focus({ preventScroll: true });
  }

  onKey(key) {
    const { pairs } = this,
      position = this.positionOf(state.chosen);
    let side = position < 0 ? 1 : pairs[position].rows.indexOf(state.chosen);
    let next = stepFor(key, position, pairs.length, this.scroller.rowsInSight - 1);
    const startsChange = (pair, at) => !pair.isSame && (!at || pairs[at - 1].isSame);
    if (key === "n") next = pairs.findIndex((pair, at) => at > position && startsChange(pair, at));
    if (key === "p")
      next = pairs.findLastIndex((pair, at) => at < position && startsChange(pair, at));
    if (key === "ArrowLeft" || key === "ArrowRight")
      [next, side] = [position, +(key === "ArrowRight")];
    return pairs[next]?.rows[side] ?? pairs[next]?.rows[1 - side] ?? null;
  }
}

function drawPair({ rows, isSame, marks }) {
  return el(
    "div.pair",
    {},
    rows.map((row, side) => {
      if (!row) return el("div.blank");
      const node = drawRow(row, { marked: marks[side], isPlain: true });
      node.classList.remove("tinted");
      if (!isSame) node.classList.add(side ? "added" : "removed");
      return node;
    }),
  );
}
