// The control-flow graph, as a pane whose rows link to the source as a listing's do.

const CHARACTER_WIDTH = 7.25,
  WIDEST_BLOCK = 46,
  BLOCK_HEAD = 24;
const FIRST_ROWS = 5,
  LAST_ROWS = 3,
  OUTLINE_WIDTH = 168;
const ZOOM_STEP = 1.4,
  LEAST_ZOOM = 0.1;
const MOST_BLOCKS_WITH_CODE = 3; // until the reader chooses

/** The rows of a block. An array among them stands for rows that are left out. */
function abridged(rows, isOutline) {
  if (isOutline) return [rows];
  if (rows.length <= FIRST_ROWS + LAST_ROWS + 1) return rows;
  return [
    ...rows.slice(0, FIRST_ROWS),
    rows.slice(FIRST_ROWS, -LAST_ROWS),
    ...rows.slice(-LAST_ROWS),
  ];
}

/** Edges leave and arrive on the side that they lead to, so that they need not cross there. */
function edgePath({ from, to, isBack, lanes }) {
  const bend = RANK_GAP / 2;
  const toward = (node, x) => node.x + clamp((x - node.x) / 3, -node.width / 3, node.width / 3);
  let x = toward(from, (lanes.at(isBack ? -1 : 0) ?? to).x);
  let path = `M${x} ${from.y + from.height}V${from.bottom}`,
    y = from.bottom;
  const curve = (toX, toY, leaves, arrives) => {
    path += `C${x} ${y + leaves} ${toX} ${toY - arrives} ${toX} ${toY}`;
    [x, y] = [toX, toY];
  };
  (isBack ? lanes.toReversed() : lanes).forEach((lane, at) => {
    if (isBack) curve(lane.x, lane.bottom, at ? -bend : bend, -bend);
    else curve(lane.x, lane.y, bend, bend);
    path += `V${(y = isBack ? lane.y : lane.bottom)}`;
  });
  curve(toward(to, x), to.y - 6, isBack ? -1.2 * bend : bend, bend * 0.8);
  return `${path}v5`;
}

class GraphPane {
  constructor(listing, isOutline, ...tools) {
    Object.assign(this, { listing, isOutline });
    this.blocks = listing.blocks.map(([rows]) => rows.map((at) => listing.rows[at]));
    this.rows = this.blocks.flat();
    this.rowsInSight = 20;
    this.port = el("div.port.graph", { tabindex: 0, role: "listbox", "aria-label": "Flow graph" });
    const legend = ["taken", "not taken", "loop"].map((name) =>
      el(`span.key.${name.replace(" ", "-")}`, {}, name),
    );
    const zoomer = (step, label, name) =>
      el("button", { "aria-label": name, title: name, onclick: () => this.zoom(step) }, label);
    this.element = paneFrame(
      listing,
      el(
        "div.scroller",
        {},
        this.port,
        el(
          "div.overlay",
          {},
          zoomer(1 / ZOOM_STEP, "−", "Zoom out"),
          zoomer(ZOOM_STEP, "+", "Zoom in"),
          legend,
        ),
      ),
      tools,
    );
    if (this.blocks.length) this.draw();
  }

  draw() {
    const successors = this.listing.blocks.map(([, following]) => following);
    const shown = this.blocks.map((rows) => abridged(rows, this.isOutline));
    const lengthOf = (row) => (Array.isArray(row) ? 0 : textOf(row).length);
    const sizes = shown.map((rows) => ({
      width: this.isOutline
        ? OUTLINE_WIDTH
        : 18 + CHARACTER_WIDTH * clamp(Math.max(...rows.map(lengthOf)), 24, WIDEST_BLOCK),
      height: BLOCK_HEAD + ROW_HEIGHT * rows.length + 2,
    }));
    const { nodes, edges, width, height } = layOut(sizes, successors);
    const kindOf = ({ isBack, block, choice }) =>
      isBack
        ? "loop"
        : successors[block].length < 2
          ? "plain"
          : choice < successors[block].length - 1
            ? "taken"
            : "not-taken";
    const arrows = ["plain", "loop", "taken", "not-taken"].map((kind) =>
      svg(
        "marker",
        {
          id: `to-${kind}`,
          class: kind,
          viewBox: "0 0 8 8",
          refX: 7,
          refY: 4,
          orient: "auto",
          markerWidth: 5,
          markerHeight: 5,
        },
        svg("path", { d: "M0 0L8 4L0 8Z" }),
      ),
    );
    const lines = edges.map((edge) =>
      svg("path", {
        class: `edge ${kindOf(edge)}`,
        d: edgePath(edge),
        "marker-end": `url(#to-${kindOf(edge)})`,
      }),
    );
    this.boxes = nodes.map((node, at) =>
      el("div.block", {
        style:
          `left: ${node.x - node.width / 2}px; top: ${node.y}px; ` +
          `width: ${node.width}px; height: ${node.height}px`,
      }),
    );
    // A block gets its rows when it comes near to being seen.
    const observer = new IntersectionObserver(
      (sightings) => {
        for (const { target } of sightings.filter((each) => each.isIntersecting)) {
          const at = this.boxes.indexOf(target);
          observer.unobserve(target);
          paintRows(
            fill(
              target,
              this.drawHead(this.blocks[at]),
              shown[at].map((x) => this.drawRows(x)),
            ),
          );
        }
      },
      { root: this.port, rootMargin: "400px" },
    );
    this.boxes.forEach((box) => observer.observe(box));
    this.port.append(
      el(
        "div.canvas",
        { style: `width: ${width}px; height: ${height}px` },
        svg("svg", { width, height }, arrows, lines),
        this.boxes,
      ),
    );
    requestAnimationFrame(() => (this.port.scrollLeft ||= nodes[0].x - this.port.clientWidth / 2));
  }

  /** About the middle of what is in sight. */
  zoom(step) {
    const { port } = this,
      { style } = port.firstChild,
      before = Number(style.zoom || 1);
    const [x, y] = [port.scrollLeft + port.clientWidth / 2, port.scrollTop + port.clientHeight / 2];
    style.zoom = clamp(before * step, LEAST_ZOOM, 1);
    const ratio = style.zoom / before;
    port.scrollTo(
      x * ratio - port.clientWidth / 2,
      port.scrollTop && y * ratio - port.clientHeight / 2,
    );
  }

  drawHead(rows) {
    const [first] = rows;
    let name = this.listing.layer === "sass" ? first.number : `PTX ${first.number}`;
    for (let at = first.index - 1; at >= 0 && !this.listing.rows[at].kind; at--) {
      const {
        tokens: [token],
        isNoise,
      } = this.listing.rows[at];
      if (!isNoise && token?.style === "label") name = token.text;
    }
    return el(
      "div.name",
      {},
      el("code", {}, name),
      this.isOutline ? mixBar(mixOf(rows)) : counted(rows.length, "instruction"),
    );
  }

  drawRows(rows) {
    if (!Array.isArray(rows)) return drawRow(rows, { isPlain: true });
    const lines = [...new Set(present(rows.map((row) => row.origin.at(-1)?.line)))].sort(
      (a, b) => a - b,
    );
    const span =
      lines.length > 1
        ? ` · lines ${lines[0]}–${lines.at(-1)}`
        : lines.length && ` · line ${lines[0]}`;
    const text = this.isOutline ? `${rows.length} instr${span || ""}` : `⋯ ${rows.length} more`;
    return Object.assign(el("div.row.gap", {}, el("span.text", {}, text)), { rows });
  }

  reveal([row]) {
    const box = this.boxes?.[this.blocks.findIndex((rows) => rows.includes(row))];
    box?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  paint() {
    paintRows(this.port);
  }
}

function flowView(kernel) {
  const layers = ["ptx", "sass"].filter((layer) => kernel[layer].rows.length);
  const layer = layers.includes(state.flowLayer) ? state.flowLayer : (layers[0] ?? "sass");
  const chooser = el(
    "nav.switch",
    { "aria-label": "Layer" },
    switchButtons(
      layers.map((each) => [each, LAYERS[each]]),
      layer,
      (flowLayer) => show({ flowLayer }),
    ),
  );
  const detail =
    state.flowDetail || (kernel[layer].blocks.length > MOST_BLOCKS_WITH_CODE ? "outline" : "full");
  const details = el(
    "nav.switch",
    { "aria-label": "Detail" },
    switchButtons(
      [
        ["outline", "Outline"],
        ["full", "Instructions"],
      ],
      detail,
      (flowDetail) => show({ flowDetail }),
    ),
  );
  return new PanesView((onScroll) =>
    present([
      kernel.source.rows.length > 0 && new ListPane(kernel.source, onScroll),
      new GraphPane(kernel[layer], detail === "outline", details, chooser),
    ]),
  );
}
