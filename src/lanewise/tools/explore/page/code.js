// Views that are panes side by side. Each view has `element`, `paint`, `reveal` and `onKey`.

const MOST_RIBBONS = 300;
const NARROWEST_PANE = 140;
const paneWidths = { source: 1.25, ptx: 1, sass: 1.1 }; // shares, kept from kernel to kernel

/** Where a key moves to in a list of this length, or undefined for any other key. */
function stepFor(key, position, length, page) {
  const step = {
    ArrowDown: 1,
    ArrowUp: -1,
    PageDown: page,
    PageUp: -page,
    End: length,
    Home: -length,
  }[key];
  return step && clamp(position + step, 0, length - 1);
}

/** The strip between two panes. It draws bands between partners, and can be dragged. */
class Gutter {
  constructor(left, right, panes) {
    Object.assign(this, { left, right, links: [], canvas: svg("svg") });
    this.element = el("div.gutter", { "aria-hidden": true }, this.canvas);
    makeDraggable(this.element, (dx) => {
      const widths = new Map(panes.map((pane) => [pane, pane.element.offsetWidth]));
      dx = clamp(dx, NARROWEST_PANE - widths.get(left), widths.get(right) - NARROWEST_PANE);
      widths.set(left, widths.get(left) + dx).set(right, widths.get(right) - dx);
      const mean = [...widths.values()].reduce((a, b) => a + b) / panes.length;
      for (const [pane, width] of widths) {
        pane.element.style.flexGrow = paneWidths[pane.listing.layer] = width / mean;
      }
    });
  }

  paint() {
    const { left, right } = this;
    this.links = right.scroller ? linksBetween(left.listing, right.listing, state.marks) : [];
    this.draw();
  }

  draw() {
    const { width, height } = this.canvas.getBoundingClientRect();
    const topOf = (pane, row) =>
      clamp(pane.scroller.topOf(pane.positions.get(row)), -2 * ROW_HEIGHT, height + ROW_HEIGHT);
    const bands = new Set();
    for (const [from, to] of this.links) {
      const a = topOf(this.left, from),
        b = topOf(this.right, to),
        middle = width / 2;
      if (Number.isNaN(a + b) || bands.size > MOST_RIBBONS) continue;
      const c = a + ROW_HEIGHT,
        d = b + ROW_HEIGHT;
      bands.add(
        `M0 ${a}C${middle} ${a} ${middle} ${b} ${width} ${b}` +
          `V${d}C${middle} ${d} ${middle} ${c} 0 ${c}Z`,
      );
    }
    fill(this.canvas, svg("path", { d: [...bands].join("") }));
  }
}

class PanesView {
  constructor(makePanes) {
    this.panes = makePanes(() => this.gutters.forEach((gutter) => gutter.draw()));
    this.gutters = this.panes
      .slice(1)
      .map((pane, at) => new Gutter(this.panes[at], pane, this.panes));
    this.element = el(
      "div.panes",
      {},
      this.panes.map((pane, at) => [this.gutters[at - 1]?.element, pane.element]),
    );
    for (const { element, listing, scroller } of this.panes) {
      element.style.flexGrow = listing.absence ? 0.6 : scroller ? paneWidths[listing.layer] : 1.9;
    }
  }

  get rows() {
    return this.panes.flatMap((pane) => pane.rows);
  }

  start() {
    for (const pane of this.panes) {
      const at = pane.rows.findIndex((row) => row.makesCode);
      const isFarDown = pane.listing.layer === "source" && at > pane.rowsInSight / 2;
      if (isFarDown) pane.port.scrollTop = (at - 3) * ROW_HEIGHT;
    }
  }

  paint() {
    [...this.panes, ...this.gutters].forEach((part) => part.paint());
  }

  paneOf(row) {
    return this.panes.find((pane) => pane.listing === row?.listing);
  }

  reveal(row, takesFocus) {
    const marks = marksFor(row);
    for (const pane of this.panes) pane.reveal(partnersIn(pane.listing, marks));
    if (takesFocus) this.paneOf(row)?.port.focus({ preventScroll: true });
  }

  onKey(key) {
    const { chosen } = state;
    const panes = this.panes.filter((pane) => pane.rows.length);
    const pane =
      panes.find((each) => each.port === document.activeElement) ?? this.paneOf(chosen) ?? panes[0];
    if (!pane) return null;
    const entry = (to) =>
      partnersIn(to.listing, marksFor(chosen)).find((row) => to.rows.includes(row)) ??
      to.rows.find((row) => row.makesCode || row.kind) ??
      to.rows[0];
    const sideways = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (sideways) return entry(panes[clamp(panes.indexOf(pane) + sideways, 0, panes.length - 1)]);
    const position = pane.rows.indexOf(chosen);
    const next = stepFor(key, position, pane.rows.length, pane.rowsInSight - 1);
    if (next === undefined) return null;
    return position < 0 && key.startsWith("Arrow") ? entry(pane) : pane.rows[next];
  }
}

/** Machine code that is lacking keeps its pane, to say why. */
function codeView(kernel) {
  const listings = [kernel.source, kernel.ptx].filter((listing) => listing.rows.length);
  return new PanesView((onScroll) =>
    [...listings, kernel.sass].map((listing) => new ListPane(listing, onScroll)),
  );
}
