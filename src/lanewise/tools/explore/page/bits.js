// The 128 bits of a SASS word, as labelled fields.

const HALF_WORD = 64;
const CONTROL_FIELD = /^(stall|yield|wait|.* scoreboard)/;
const FILLER_FIELD = /^(fixed|unused|not known)$/;

/** The parts of one operand share a colour, as do the control fields. */
function hueOf({ name }) {
  const operand = name.match(/^operand (\d)/);
  if (operand) return [150, 330, 195, 105, 20, 290][(operand[1] - 1) % 6];
  return CONTROL_FIELD.test(name) ? 65 : name.startsWith("guard") ? 300 : 260;
}

/** What to write under a field's bits, longest first. */
function labelsOf({ name, value }) {
  const [word] = name.split(" ");
  return [`${name}: ${value}`, ...(CONTROL_FIELD.test(name) ? [`${word} ${value}`, word] : [value])];
}

function drawBits(row) {
  const word = BigInt(`0x${row.word}`);
  const digits = (start, length) =>
    Array.from({ length }, (_, at) =>
      el("i", {}, String((word >> BigInt(start + length - 1 - at)) & 1n)),
    );
  const halves = [el("div.half"), el("div.half")];
  const hint = [
    "Point at a field to learn what it is. The word is ",
    el("code", {}, `0x${row.word}`),
    ".",
  ];
  const detail = el("p.detail", {}, hint);
  const chips = row.fields.map((field) => {
    const isFiller = FILLER_FIELD.test(field.name),
      parts = [];
    const where = field.runs
      .map(([start, length]) => (length > 1 ? `${start} to ${start + length - 1}` : start))
      .join(" and ");
    const light = (isOn) => () => {
      for (const part of parts) part.classList.toggle("lit", isOn);
      fill(
        detail,
        !isOn
          ? hint
          : [
              el("b", {}, field.name),
              `, bit${/ /.test(where) ? "s" : ""} ${where}. `,
              prose(field.doc),
            ],
      );
    };
    const part = (tag, style, ...children) => {
      parts.push(
        el(
          `${tag}${isFiller ? ".filler" : ""}`,
          {
            style: `--hue: ${hueOf(field)}; ${style}`,
            onmouseenter: light(true),
            onmouseleave: light(false),
            onfocus: light(true),
            onblur: light(false),
          },
          children,
        ),
      );
      return parts.at(-1);
    };
    for (const [first, count] of field.runs) {
      halves.forEach((half, which) => {
        const top = HALF_WORD * (2 - which);
        const start = Math.max(first, top - HALF_WORD),
          end = Math.min(first + count, top);
        if (start >= end) return;
        const fits = (text) => text && text.length <= 1.7 * (end - start);
        const label = isFiller ? null : labelsOf(field).find(fits);
        half.append(
          part(
            "div.field",
            `grid-column: ${top - end + 1} / span ${end - start}`,
            el("span.digits", {}, digits(start, end - start)),
            el("span.name", {}, label),
          ),
        );
      });
    }
    const isDefault = /^(no|not .*|default)$/.test(field.value) && !CONTROL_FIELD.test(field.name);
    return (
      !isFiller && !isDefault && part("button.chip", "", field.name, el("code", {}, field.value))
    );
  });
  const scale = (bit) => el("small", {}, bit);
  return el(
    "div.bits",
    {},
    el("div.word", {}, scale(127), halves[0], scale(64), scale(63), halves[1], scale(0)),
    el("div.chips", {}, chips),
    detail,
  );
}

/** The stall and the scoreboards, in words. */
function describeControl({ control: { stall, yields, write, read, awaited }, listing }) {
  const waits = awaited.map(([board, holders]) =>
    el(
      "li",
      {},
      "It first waits for scoreboard ",
      scoreboard(board, "awaited"),
      holders.map((at, count) => [count ? " and " : ", held by ", rowLink(listing.rows[at])]),
      ".",
    ),
  );
  const holds = (board, until) =>
    board !== null &&
    el("li", {}, "It holds scoreboard ", scoreboard(board, "held"), ` until ${until}.`);
  return [
    waits,
    holds(write, "its result is written"),
    holds(read, "its sources are read"),
    el(
      "li",
      {},
      stall ? `The warp then stalls for ${counted(stall, "cycle")}` : "The warp then pauses",
      yields ? ", and lets another run." : ".",
    ),
  ];
}
