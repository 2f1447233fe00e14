// Unpacks what html.py packed. A kernel is unpacked when it is first shown.

const DATA = JSON.parse(byId("data").textContent);
const LAYERS = { source: "Source", ptx: "PTX", sass: "SASS" };

const TOKENS = DATA.tokens.map(([style, text, meaning, plain]) => ({
  style,
  text,
  plain: plain || text,
  meaning: DATA.texts[meaning],
}));
const FIELDS = DATA.fields.map(([runs, name, value, doc]) => ({
  runs,
  name,
  value,
  doc: DATA.texts[doc],
}));
const SPOTS = DATA.spots.map(([file, line, column]) => ({
  ...DATA.files[file],
  line,
  column,
  key: `${file}:${line}`,
}));
const ORIGINS = DATA.origins.map((spots) => spots.map((spot) => SPOTS[spot]));

function unpackRow(id, index, listing) {
  const [
    number,
    tokens,
    origin,
    isNoise,
    summary,
    remarks,
    kind,
    target,
    inputs,
    partner = null,
    word,
    fields = [],
    control = [],
    awaited,
  ] = DATA.rows[id];
  const [stall, yields, write, read] = control;
  return {
    listing,
    index,
    number,
    isNoise,
    target,
    inputs,
    partner,
    word,
    tokens: tokens.map((token) => TOKENS[token]),
    origin: ORIGINS[origin],
    summary: DATA.texts[summary],
    remarks: remarks.map((remark) => DATA.texts[remark]),
    kind: DATA.texts[kind],
    fields: fields.map((field) => FIELDS[field]),
    control: word && { stall, yields, write, read, awaited },
    counts: listing.counts[index],
  };
}

const textOf = (row) => row.tokens.map((token) => (state.raw ? token.text : token.plain)).join("");
const codeRows = (kernel) => [...kernel.ptx.rows, ...kernel.sass.rows];
const instructionCount = (listing) => Object.values(listing.mix).reduce((a, b) => a + b, 0);

/** The line that gives code its colour: the innermost that is the user's own. */
const homeOf = (row) => row.origin.find((spot) => !spot.isLibrary) ?? row.origin[0];

function unpacked(kernel) {
  if (!kernel || kernel.sourceRows) return kernel;
  for (const layer in LAYERS) {
    const listing = Object.assign(kernel[layer], { layer, kernel });
    listing.rows = listing.rows.map((id, index) => unpackRow(id, index, listing));
    listing.isCounted = Object.keys(listing.counts).length > 0;
  }
  kernel.sourceRows = new Map(
    kernel.source.rows.filter((row) => row.origin.length).map((row) => [row.origin[0].key, row]),
  );
  kernel.isExact = kernel.sass.rows.some((row) => row.partner !== null);
  const hues = new Map();
  for (const row of codeRows(kernel).filter(homeOf)) {
    const { key } = homeOf(row);
    if (!hues.has(key)) hues.set(key, (150 + 137.5 * hues.size) % 360); // the golden angle
    row.hue = hues.get(key);
    for (const spot of row.origin) (kernel.sourceRows.get(spot.key) ?? {}).makesCode = true;
  }
  for (const [key, row] of kernel.sourceRows) row.hue = hues.get(key);
  return kernel;
}
