// The panel that explains the row in focus.

function rowLink(row, label) {
  const opcode = row.tokens.find((token) => token.style === "keyword")?.text ?? "the word";
  label ??= `${opcode} ${row.word ? "at" : "on line"} ${row.number}`;
  return el("button.link", { onclick: () => choose(row) }, label);
}

function drawTerms(tokens) {
  const terms = new Map(); // registers of one kind share their meaning
  for (const token of new Set(tokens.filter((each) => each.meaning))) {
    terms.set(token.meaning, [...(terms.get(token.meaning) ?? []), token]);
  }
  return [...terms].map(([meaning, alike]) => [
    el("dt", {}, el(`code.${alike[0].style}`, {}, alike.map((token) => token.plain).join(" "))),
    el("dd", {}, prose(meaning)),
  ]);
}

/** Where the registers that it reads were written. Those of one writer are named together. */
function drawInputs({ inputs, listing }) {
  const groups = Map.groupBy(
    inputs.filter(([, rows]) => rows.length),
    ([, rows]) => rows.join(),
  );
  return [...groups.values()].map((group) => [
    el("dt", {}, el("code", {}, group.map(([name]) => name).join(" "))),
    el(
      "dd.faint",
      {},
      "Written by ",
      group[0][1].map((at, count) => [count > 0 && " or ", rowLink(listing.rows[at])]),
    ),
  ]);
}

function drawOrigin({ origin, listing: { kernel } }) {
  return el(
    "ol.origin",
    {},
    origin.map((spot, depth) => {
      const source = kernel.sourceRows.get(spot.key),
        place = `${spot.name}:${spot.line}`;
      return el(
        "li",
        {},
        depth ? "inlined at " : "from ",
        source ? rowLink(source, place) : place,
        source && el("code", {}, textOf(source).trim()),
      );
    }),
  );
}

function drawLineCounts({ share, cells, hints }) {
  return [
    el(
      "table.line-counts",
      {},
      el(
        "tr",
        {},
        ["cost", ...DATA.columns].map((name) => el("th", {}, name)),
      ),
      el(
        "tr",
        {},
        [percent(share), ...cells].map((cell) => el("td", {}, cell)),
      ),
    ),
    hints.map((hint) => el("p.hint", {}, hint)),
  ];
}

function explainSource(row) {
  const { kernel } = row.listing;
  const made = [kernel.ptx, kernel.sass]
    .filter((listing) => listing.rows.length)
    .map((listing) => {
      const rows = listing.rows.filter((each) => state.marks.get(each) === "partner");
      return { name: LAYERS[listing.layer], rows, mix: mixOf(rows) };
    });
  const inlined = made[0]?.rows.filter((each) => each.origin[0].key !== row.origin[0].key).length;
  const totals = made.map(({ name, rows }) => counted(rows.length, `${name} instruction`));
  return [
    [
      el(
        "p.summary",
        {},
        row.makesCode
          ? `This line makes ${totals.join(" and ")}.`
          : "This line makes no code in this kernel.",
      ),
      inlined > 0 &&
        el(
          "p.faint",
          {},
          `Of the ${made[0].name}, ${inlined} came from functions that it calls, which were inlined.`,
        ),
      row.counts && drawLineCounts(row.counts),
    ],
    made
      .filter(({ rows }) => rows.length)
      .map(({ name, mix }) => [
        el("div.bar", {}, name, mixBar(mix)),
        el(
          "p.legend",
          {},
          DATA.kinds
            .filter((kind) => mix[kind])
            .map((kind) => el("span", {}, el(`i.dot.${kind}`), `${mix[kind]} ${kind}`)),
        ),
      ]),
  ];
}

function explainCode(row) {
  const { kernel, layer } = row.listing;
  const isFolded =
    layer === "ptx" &&
    row.kind &&
    kernel.isExact &&
    !kernel.sass.rows.some((each) => each.partner === row.index);
  const remarks = el(
    "ul.remarks",
    {},
    row.control && describeControl(row),
    row.remarks.map((remark) => el("li", {}, prose(remark))),
    isFolded &&
      el(
        "li",
        {},
        "No machine code is traced to it. As a rule it is then folded into other instructions.",
      ),
  );
  const summary = row.summary && el("p.summary", {}, prose(row.summary));
  const { registers = [], others = [] } = Object.groupBy(row.tokens, (token) =>
    token.style === "register" ? "registers" : "others",
  );
  const terms = el("dl.terms", {}, drawTerms(others), drawInputs(row), drawTerms(registers));
  const counts = row.counts && drawLineCounts(row.counts);
  return row.word
    ? [[summary, remarks, terms, drawOrigin(row)], drawBits(row)]
    : [[summary, counts, remarks, drawOrigin(row)], terms];
}

const WELCOME = [
  [
    "Source",
    "is what you wrote. Point at a line to light up the code that it makes, and click to keep it.",
  ],
  [
    "PTX",
    "is NVIDIA's portable assembly language, with as many registers as it likes. Each line explains itself here.",
  ],
  [
    "SASS",
    "is what one kind of GPU runs. Choose a line to see its 128 bits. The numbers at its right are its scoreboards and its stall.",
  ],
];

function inspect(row) {
  const panel = byId("inspector");
  panel.dataset.layer = row?.listing.layer ?? "";
  if (!row) {
    return fill(
      panel,
      el(
        "div.welcome",
        {},
        WELCOME.map(([name, text]) => el("p", {}, el("b", {}, name), text)),
        el(
          "p.faint",
          {},
          "The arrow keys move through the lines and between the panes. ",
          el("kbd", {}, "?"),
          " lists every key.",
        ),
      ),
    );
  }
  const [left, right] = row.listing.layer === "source" ? explainSource(row) : explainCode(row);
  return fill(
    panel,
    el(
      "div.about",
      {},
      el(
        "div.line",
        {},
        el(
          "code",
          {},
          drawTokens(row).filter((span, at) => at || span.textContent.trim()),
        ),
        row.kind && el("span.kind", {}, el(`i.dot.${row.kind}`), row.kind),
      ),
      left,
    ),
    el("div.more", {}, right),
  );
}
