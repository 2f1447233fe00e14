// Which rows light up when one is pointed at.

/**
 * A mark for each related row: "self"; "partner" for the same code in another layer; "caller" for
 * a line that it was inlined into; "kin" for other code of the same source line.
 */
function marksFor(focus) {
  const marks = new Map();
  if (!focus) return marks;
  const { kernel, layer } = focus.listing;
  const own = focus.origin[0]?.key;
  const mark = (row, how) => row && marks.set(row, how);
  if (layer === "source") {
    for (const row of codeRows(kernel)) {
      if (!row.origin.some((spot) => spot.key === own)) continue;
      mark(row, "partner");
      for (const spot of row.origin) mark(kernel.sourceRows.get(spot.key), "kin");
    }
  } else {
    const ptx = layer === "ptx" ? focus.index : focus.partner;
    for (const row of own ? codeRows(kernel) : []) {
      const isGuess = !kernel.isExact && row.listing !== focus.listing;
      if (row.origin[0]?.key === own) mark(row, isGuess ? "partner" : "kin");
    }
    if (ptx !== null) {
      for (const row of kernel.sass.rows) if (row.partner === ptx) mark(row, "partner");
      mark(kernel.ptx.rows[ptx], "partner");
    }
    for (const spot of focus.origin) mark(kernel.sourceRows.get(spot.key), "caller");
    mark(kernel.sourceRows.get(own), "partner");
  }
  return marks.set(focus, "self");
}

const isStrong = (mark) => mark !== undefined && mark !== "kin";

/** The rows of a listing that a jump from the marked row should land on, the best kind only. */
function partnersIn(listing, marks) {
  for (const wanted of ["self", "partner", "caller", "kin"]) {
    const rows = listing.rows.filter((row) => marks.get(row) === wanted);
    if (rows.length) return rows;
  }
  return [];
}

/** Pairs of marked rows that belong together, from one listing to a later one. */
function linksBetween(from, to, marks) {
  const { kernel } = from;
  const lit = (row) => isStrong(marks.get(row));
  const sources = (row) => {
    if (from.layer === "source") return row.origin.map((spot) => kernel.sourceRows.get(spot.key));
    return kernel.isExact ? [from.rows[row.partner]] : firstLit;
  };
  const firstLit = [from.rows.find(lit)];
  return to.rows.filter(lit).flatMap((row) =>
    sources(row)
      .filter(lit)
      .map((end) => [end, row]),
  );
}
