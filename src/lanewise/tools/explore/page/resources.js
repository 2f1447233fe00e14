// A kernel as a whole: what it takes of a GPU, what its instructions do, and where it runs.

const KIND_NOTES = {
  memory: "Loads, stores and atomics",
  arithmetic: "Integer, floating-point and logic",
  tensor: "Matrix products",
  move: "Copies, parameters and constants",
  control: "Branches, calls and exits",
  cooperation: "Barriers, fences and shuffles",
};

function card(title, ...children) {
  return el("section.card", {}, el("h2", {}, title), children);
}

function mixOf(rows) {
  const mix = {};
  for (const { kind } of rows) mix[kind] = (mix[kind] ?? 0) + 1;
  return mix;
}

function mixBar(mix) {
  return el(
    "span.mix",
    {},
    DATA.kinds
      .filter((kind) => mix[kind])
      .map((kind) =>
        el(`i.${kind}`, { style: `flex: ${mix[kind]}`, title: `${kind}: ${mix[kind]}` }),
      ),
  );
}

function resourcesCard({ resources, signature, symbol }) {
  const { registers, shared, has_dynamic_shared, local, spilled, most_threads } = resources;
  const figure = (value, name, note) =>
    el("div", {}, el("b", {}, value.toLocaleString("en")), name, el("small", {}, note));
  return card(
    "Resources",
    el(
      "div.figures",
      {},
      figure(registers ?? "?", "registers", "for each thread"),
      figure(
        shared,
        "bytes shared",
        has_dynamic_shared ? "and what a launch adds" : "for each block",
      ),
      figure(local, "bytes local", spilled ? `${spilled} of them spilled` : "for each thread"),
    ),
    most_threads && el("p", {}, `Its launch bounds allow ${most_threads} threads in a block.`),
    el("p.signature", {}, el("code", {}, signature)),
    signature !== symbol && el("p.signature.faint", {}, el("code", {}, symbol)),
  );
}

function mixCard(kernel) {
  const listings = [kernel.ptx, kernel.sass].filter((listing) => listing.rows.length);
  const cells = (figure) => listings.map((listing) => el("td.figure", {}, figure(listing)));
  return card(
    "Instructions, as written and not as run",
    listings.map(({ layer, mix }) => el("div.bar", {}, LAYERS[layer], mixBar(mix))),
    el(
      "table",
      {},
      el(
        "tr",
        {},
        el("th"),
        el("th"),
        listings.map(({ layer }) => el("th.figure", {}, LAYERS[layer])),
      ),
      DATA.kinds.map((kind) =>
        el(
          "tr",
          {},
          el("td", {}, el(`i.dot.${kind}`), kind),
          el("td.faint", {}, KIND_NOTES[kind]),
          cells(({ mix }) => mix[kind] ?? 0),
        ),
      ),
    ),
  );
}

function occupancyCard({ occupancy, occupancies, resources }) {
  const words = ({ threads, share, limit }) =>
    `With ${threads} threads in a block, ${percent(share)}` +
    ` of a multiprocessor's 64 warps can be resident${share < 1 ? `: the limit is the ${limit}` : ""}.`;
  const verdict = el("p", {}, words(occupancy));
  return card(
    "Occupancy on an H100",
    verdict,
    el(
      "div.chart",
      {
        role: "img",
        "aria-label": "Occupancy by block size",
        onmouseleave: () => fill(verdict, words(occupancy)),
      },
      occupancies.map((each) =>
        el(each.threads === occupancy.threads ? "span.current" : "span", {
          style: `--share: ${percent(each.share)}`,
          "data-label": each.threads % 128 && occupancies.length > 8 ? null : each.threads,
          onmouseenter: () => fill(verdict, words(each)),
        }),
      ),
    ),
    !resources.registers && el("p.faint", {}, "The registers are not known, and may lower this."),
  );
}

function gpusCard({ gpus }) {
  return card(
    "GPUs that this build runs on",
    el(
      "table.gpus",
      {},
      gpus.map(([sm, cards, from, text]) =>
        el(
          "tr",
          {},
          el(`td.${from ? "good" : "bad"}`, {}, from ? "✓" : "✕"),
          el("td", {}, el("code", {}, `sm_${sm}`)),
          el("td", {}, cards),
          el("td.faint", {}, DATA.texts[text]),
        ),
      ),
    ),
  );
}

function runCard({ run }) {
  return card(
    "Counted on the virtual device",
    run
      ? [
          run.facts.map((fact) => el("p", {}, fact)),
          run.hints.map((hint) => el("p.hint", {}, hint)),
        ]
      : el("p.faint", {}, "The program did not launch this kernel."),
  );
}

function resourcesView(kernel) {
  return {
    element: el(
      "div.cards",
      { tabindex: 0 },
      el(
        "div",
        {},
        resourcesCard(kernel),
        mixCard(kernel),
        DATA.columns.length > 0 && runCard(kernel),
      ),
      el("div", {}, kernel.occupancy && occupancyCard(kernel), gpusCard(kernel)),
    ),
  };
}
