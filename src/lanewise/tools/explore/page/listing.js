// Rows, and panes that scroll through any number of them.

const ROW_HEIGHT = 20; // as --row in listing.css
const SPARE_ROWS = 12;
const MOST_TICKS = 400;

/** `marked` has the indices of tokens to stand out. */
function drawTokens(row, marked = []) {
  return row.tokens.map((token, at) => {
    const text = state.raw ? token.text : token.plain;
    const tag = marked.includes(at) ? "mark" : "span";
    const node = el(`${tag}${token.style && `.${token.style}`}`, {}, text);
    if (token.meaning) node.title = token.meaning.replaceAll("`", "");
    return Object.assign(node, { token });
  });
}

function scoreboard(number, how, title) {
  return el(`span.board.${how}`, { style: `--hue: ${25 + 60 * number}`, title }, number);
}

function drawControl({ stall, write, read, awaited }) {
  const held = [write, read].filter((board) => board !== null);
  return el(
    "span.timing",
    {},
    awaited.map(([board]) => scoreboard(board, "awaited", `Waits for scoreboard ${board}`)),
    held.map((board) => scoreboard(board, "held", `Holds scoreboard ${board}`)),
    el("span.stall", { title: `Stalls for ${counted(stall, "cycle")}` }, stall),
  );
}

function drawCounts(counts) {
  if (!counts) return el("span.counts");
  return el(
    "span.counts",
    { style: `--share: ${percent(counts.share)}` },
    el(counts.hints.length ? "b.hint" : "b", {}, percent(counts.share)),
    counts.cells[0],
  );
}

function drawRow(row, { marked, isPlain } = {}) {
  const { listing } = row;
  const isIdle = listing.layer === "source" && !row.makesCode;
  const isCounted = !isPlain && listing.isCounted;
  const node = el(
    "div.row",
    { role: "option", "aria-selected": row === state.chosen },
    el("span.margin", {}, el("span.place", {}, row.number), isCounted && drawCounts(row.counts)),
    el("span.text", {}, drawTokens(row, marked)),
    !isPlain && row.control && drawControl(row.control),
  );
  node.classList.toggle("idle", isIdle);
  node.classList.toggle("title", row.tokens[0]?.style === "heading");
  if (row.hue !== undefined) {
    node.classList.add("tinted");
    node.style.setProperty("--hue", row.hue);
  }
  node.rows = [row];
  return node;
}

/** Shows the current marks on the rows under an element. One node may stand for several rows. */
function paintRows(root) {
  const { marks, chosen, focus } = state;
  const isRegister = (token) => token.style === "register";
  const registers = new Set(focus?.kind ? focus.tokens.filter(isRegister) : []);
  const pointed = state.register && registers.has(state.register) ? state.register : null;
  for (const node of root.querySelectorAll(".row")) {
    const found = node.rows.map((row) => marks.get(row));
    const [row] = node.rows;
    node.dataset.mark = found.find(isStrong) ?? found.find(Boolean) ?? "";
    node.setAttribute("aria-selected", node.rows.includes(chosen));
    node.id = row && row === chosen ? "chosen" : "";
    const column =
      row?.listing.layer === "source" &&
      focus?.listing.layer !== "source" &&
      focus?.origin.find((spot) => spot.key === row.origin[0]?.key)?.column;
    let start = 1; // columns count bytes
    for (const span of node.querySelector(".text").children) {
      const end = column ? start + new TextEncoder().encode(span.textContent).length : 0;
      const isAtColumn = start <= column && column < end;
      span.classList.toggle("lit", isAtColumn || (pointed !== null && span.token === pointed));
      start = end;
    }
  }
}

/** Only the items in sight have elements. */
class Scroller {
  constructor(label, items, draw, onScroll = () => {}) {
    Object.assign(this, { items, draw, nodes: new Map() });
    this.sheet = el("div.sheet", { style: `height: ${items.length * ROW_HEIGHT + 8}px` });
    this.ticks = el("div.ticks");
    this.port = el("div.port", { tabindex: 0, role: "listbox", "aria-label": label }, this.sheet);
    this.element = el("div.scroller", {}, this.port, this.ticks);
    const update = () => {
      this.render();
      onScroll();
    };
    this.port.addEventListener("scroll", update, { passive: true });
    new ResizeObserver(update).observe(this.port);
  }

  get rowsInSight() {
    return Math.max(1, Math.floor(this.port.clientHeight / ROW_HEIGHT));
  }

  topOf(position) {
    return position * ROW_HEIGHT - this.port.scrollTop;
  }

  isInSight(position) {
    const top = this.topOf(position);
    return top >= 0 && top + ROW_HEIGHT <= this.port.clientHeight;
  }

  render() {
    const first = Math.max(0, Math.floor(this.port.scrollTop / ROW_HEIGHT) - SPARE_ROWS);
    const end = Math.min(this.items.length, first + this.rowsInSight + 2 * SPARE_ROWS);
    for (const [position, node] of this.nodes) {
      if (position < first || position >= end) this.nodes.delete(position) && node.remove();
    }
    // Kept in order, so that selected text copies as it reads.
    for (let position = end - 1; position >= first; position--) {
      if (this.nodes.has(position)) continue;
      const node = this.draw(this.items[position]);
      node.style.top = `${position * ROW_HEIGHT}px`;
      this.sheet.insertBefore(node, this.nodes.get(position + 1) ?? null);
      this.nodes.set(position, node);
    }
    paintRows(this.sheet);
  }

  /** Scrolls a little for an item that is near, and puts one that is far off a third down. */
  reveal(position) {
    if (position === undefined || this.isInSight(position)) return;
    const top = this.topOf(position),
      height = this.port.clientHeight;
    if (top < -2 * ROW_HEIGHT || top > height + ROW_HEIGHT) this.port.scrollTop += top - height / 3;
    else this.port.scrollTop += top < 0 ? top : top + ROW_HEIGHT - height;
    this.render();
  }

  /** Shows beside the scroll bar where some items are. */
  setTicks(positions) {
    const isLong = this.items.length > this.rowsInSight;
    const steps = new Set(positions.map((at) => Math.floor((at / this.items.length) * MOST_TICKS)));
    fill(
      this.ticks,
      isLong && [...steps].map((step) => el("i", { style: `top: ${(100 * step) / MOST_TICKS}%` })),
    );
  }
}

function paneFrame(listing, body, ...tools) {
  const count =
    listing.layer !== "source" &&
    listing.rows.length > 0 &&
    counted(instructionCount(listing), "instruction");
  return el(
    "section.pane",
    { "data-layer": listing.layer },
    el(
      "div.head",
      {},
      el("h2", {}, LAYERS[listing.layer]),
      el("span.caption", { title: listing.caption }, listing.caption),
      el("span.tally", {}, count, listing.isCounted && " cost · warp instructions"),
      tools,
    ),
    listing.absence ? el("p.absence", {}, prose(listing.absence)) : body,
  );
}

/** A listing from top to bottom. `GraphPane` has the same members. */
class ListPane {
  constructor(listing, onScroll) {
    this.listing = listing;
    this.rows = listing.rows.filter((row) => state.raw || !row.isNoise);
    this.positions = new Map(this.rows.map((row, position) => [row, position]));
    this.scroller = new Scroller(LAYERS[listing.layer], this.rows, drawRow, onScroll);
    this.port = this.scroller.port;
    const widthOf = (row) => textOf(row).replaceAll("\t", "    ").length + (row.control ? 8 : 0);
    const width = this.rows.reduce((most, row) => Math.max(most, widthOf(row)), 0);
    const digits = this.rows.reduce((most, row) => Math.max(most, row.number.length), 2);
    this.scroller.sheet.style.width = `${width + digits + 4 + 12 * listing.isCounted}ch`;
    this.element = paneFrame(listing, this.scroller.element);
    this.element.style.setProperty("--digits", digits);
  }

  get rowsInSight() {
    return this.scroller.rowsInSight;
  }

  /** Brings the first of some rows into sight, unless one is there already. */
  reveal(rows) {
    const positions = rows.map((row) => this.positions.get(row));
    if (!positions.some((at) => this.scroller.isInSight(at))) this.scroller.reveal(positions[0]);
  }

  paint() {
    paintRows(this.port);
    const lit = [...state.marks].filter(([row, mark]) => isStrong(mark) && this.positions.has(row));
    this.scroller.setTicks(lit.map(([row]) => this.positions.get(row)));
  }
}
