// The page's state, and what changes it.

const isDiff = DATA.titles.length === 2;
const VIEWS = {
  ...(isDiff && { diff: ["Diff", (kernel, entry) => new DiffView(entry)] }),
  code: ["Code", codeView],
  flow: ["Flow graph", flowView],
  resources: ["Resources", resourcesView],
};
const WATCH_INTERVAL_MS = 300;

const state = {
  entry: 0,
  side: +isDiff,
  view: Object.keys(VIEWS)[0],
  raw: false,
  theme: "",
  flowLayer: "",
  flowDetail: "",
  diffLayer: "",
  chosen: null, // the row that was clicked or walked to
  focus: null, // the row under the pointer, or else the chosen one
  register: null, // the token under the pointer
  marks: new Map(),
};
let view = {};

const kernelOf = (entry) => unpacked(entry.sides[state.side] ?? entry.sides.find(Boolean));

function pointAt(row, register = null) {
  row ??= state.chosen;
  if (row !== state.focus || !byId("inspector").firstChild) {
    Object.assign(state, { focus: row, marks: marksFor(row) });
    inspect(row);
  }
  state.register = register;
  view.paint?.();
}

function choose(row, takesFocus = true) {
  state.chosen = row;
  for (const port of document.querySelectorAll(".port")) {
    port.removeAttribute("aria-activedescendant");
  }
  if (row) view.reveal(row, takesFocus);
  pointAt(row);
  byId("chosen")?.closest(".port").setAttribute("aria-activedescendant", "chosen");
  saveState();
}

/** A source line that makes code only in another kernel leads to that kernel. */
function click(row) {
  const key = row.listing.layer === "source" && !row.makesCode && row.origin[0]?.key;
  const rowIn = (entry) => kernelOf(entry).sourceRows.get(key);
  const entry =
    key && state.view !== "diff" ? DATA.entries.findIndex((each) => rowIn(each)?.makesCode) : -1;
  if (entry < 0) return choose(row);
  const { scrollTop } = view.panes[0].port;
  show({ entry });
  view.panes[0].port.scrollTop = scrollTop;
  return choose(rowIn(DATA.entries[entry]));
}

function show(changes) {
  const focused = document.activeElement.closest(".switch button")?.textContent;
  Object.assign(state, changes);
  const entry = DATA.entries[state.entry],
    kernel = kernelOf(entry);
  view = VIEWS[state.view][1](kernel, entry);
  document.body.dataset.view = state.view;
  fill(byId("view"), view.element);
  drawHeader(entry, kernel);
  view.start?.();
  const rows = view.rows ?? [];
  choose(
    rows.includes(state.chosen) ? state.chosen : null,
    !focused && !byId("kernel").matches(":focus"),
  );
  [...document.querySelectorAll(".switch button")].find((x) => x.textContent === focused)?.focus();
}

function drawHeader(entry, kernel) {
  byId("kernel").value = state.entry;
  byId("raw").setAttribute("aria-pressed", state.raw);
  fill(
    byId("views"),
    switchButtons(
      Object.entries(VIEWS).map(([name, [label]]) => [name, label]),
      state.view,
      (x) => show({ view: x }),
    ),
  );
  fill(
    byId("sides"),
    isDiff &&
      state.view !== "diff" &&
      switchButtons(
        [
          [0, "Old"],
          [1, "New"],
        ].filter(([side]) => entry.sides[side]),
        entry.sides.indexOf(kernel),
        (side) => show({ side }),
      ),
  );
  fill(byId("command"), state.view === "diff" ? "" : DATA.titles[entry.sides.indexOf(kernel)]);
  const isCompared = state.view === "diff" && entry.sides.every(Boolean);
  const before = new Map(isCompared ? entry.sides[0].headlines : []);
  fill(
    byId("headlines"),
    (isCompared ? entry.sides[1] : kernel).headlines.map(([name, value]) =>
      el(
        "span",
        {},
        name,
        (before.get(name) ?? value) !== value && el("s", {}, before.get(name)),
        el("b", {}, value),
      ),
    ),
  );
  const shownInPane = (listing) => listing.layer === "sass" && state.view === "code";
  drawNotices(
    (state.view === "diff" ? entry.sides.filter(Boolean) : [kernel])
      .flatMap((each) => [each.source, each.ptx, each.sass])
      .flatMap((listing) => present([!shownInPane(listing) && listing.absence, listing.notes])),
  );
}

function drawNotices(notes) {
  const outcome = DATA.entries.length
    ? "The build failed. Below is the last one that worked."
    : "The build failed.";
  const messages = (tag, open, summary, text) =>
    text && el(tag, { open }, el("summary", {}, summary), el("pre", {}, text));
  fill(
    byId("notices"),
    messages("details.error", "", outcome, DATA.error),
    messages("details.warning", null, "The build gave warnings", DATA.warnings),
    [...new Set(notes)].map((note) => el("p", {}, prose(note))),
  );
}

function hasChanged({ changes }) {
  return changes && changeCount(changes.ptx) + changeCount(changes.sass) > 0;
}

function drawPicker() {
  const groups = new Map();
  DATA.entries.forEach((entry, at) => {
    const twins = DATA.entries.filter((other) => other.title === entry.title);
    const label = present([
      entry.title,
      twins.length > 1 && `#${twins.indexOf(entry) + 1}`,
      isDiff && (hasChanged(entry) ? "(changed)" : "(same)"),
    ]).join(" ");
    if (!groups.has(entry.group)) groups.set(entry.group, el("optgroup", { label: entry.group }));
    groups.get(entry.group).append(el("option", { value: at }, label));
  });
  fill(byId("kernel"), [...groups.values()]);
  byId("kernel").disabled = DATA.entries.length < 2;
}

function setTheme(theme) {
  document.documentElement.style.colorScheme = state.theme = theme;
}

function switchTheme() {
  const isDark = state.theme
    ? state.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  setTheme(isDark ? "light" : "dark");
  saveState();
}

function find(step) {
  const box = byId("find"),
    wanted = box.value.toLowerCase(),
    rows = view.rows ?? [];
  const at = rows.indexOf(state.chosen);
  const order =
    step < 0
      ? [...rows.slice(Math.max(at, 0)), ...rows.slice(0, Math.max(at, 0))].reverse()
      : [...rows.slice(Math.max(at + step, 0)), ...rows];
  const found = wanted && order.find((row) => textOf(row).toLowerCase().includes(wanted));
  box.setAttribute("aria-invalid", Boolean(wanted) && !found);
  if (found) choose(found, false);
}

function onKey(event) {
  const { key, target } = event;
  const isChord = event.ctrlKey || event.metaKey || event.altKey;
  if ((isChord && !event.getModifierState("AltGraph")) || byId("keys").open) return;
  if (target === byId("find")) {
    if (key === "Enter") find(event.shiftKey ? -1 : 1);
    if (key === "Escape") (target.blur(), choose(state.chosen));
    return;
  }
  if (target.matches("select") || (key === "Enter" && target.matches("button, summary"))) return;
  const turn = (step) =>
    show({ entry: (state.entry + step + DATA.entries.length) % DATA.entries.length });
  const destination = state.chosen?.listing.rows[state.chosen.target];
  const numbered = Object.keys(VIEWS)[key - 1];
  const row = view.onKey?.(key);
  const action =
    {
      "[": () => turn(-1),
      "]": () => turn(1),
      "/": () => byId("find").select(),
      "?": () => byId("keys").showModal(),
      r: () => show({ raw: !state.raw }),
      t: switchTheme,
      Escape: () => choose(null),
      Enter: destination && (() => choose(destination)),
    }[key] ?? (numbered ? () => show({ view: numbered }) : row && (() => choose(row)));
  if (!action) return;
  event.preventDefault();
  action();
}

// The address holds the state, so that a reload or a shared link comes back to the same place.
function saveState(extra = {}) {
  const { chosen, view: name, side, raw, theme, flowLayer, flowDetail, diffLayer } = state;
  const saved = {
    kernel: DATA.entries[state.entry]?.symbol,
    view: name,
    side: isDiff && String(side),
    raw,
    theme,
    flowLayer,
    flowDetail,
    diffLayer,
    line: chosen && `${chosen.listing.layer}:${chosen.number}`,
    ...extra,
  };
  const query = new URLSearchParams(Object.entries(saved).filter(([, value]) => value));
  try {
    history.replaceState(null, "", `#${query}`);
  } catch {
    /* a notebook's frame has no address of its own */
  }
}

function restoreState(saved) {
  const named = DATA.entries.findIndex((entry) => entry.symbol === saved.kernel);
  show({
    entry: named >= 0 ? named : Math.max(0, DATA.entries.findIndex(hasChanged)),
    view: Object.hasOwn(VIEWS, saved.view) ? saved.view : state.view,
    side: saved.side === "0" ? 0 : state.side,
    raw: Boolean(saved.raw),
    flowLayer: saved.flowLayer,
    flowDetail: saved.flowDetail,
    diffLayer: saved.diffLayer,
  });
  const row = view.rows?.find((each) => `${each.listing.layer}:${each.number}` === saved.line);
  if (row) choose(row);
  const tops = saved.scroll?.split(",") ?? [];
  document
    .querySelectorAll(".port")
    .forEach((port, at) => at in tops && (port.scrollTop = tops[at]));
}

/** Under `--watch`, a script beside the page calls this with the stamp of the latest build. */
function noteStamp(stamp) {
  if (stamp === DATA.watch[1]) return;
  const scroll = [...document.querySelectorAll(".port")].map((port) => port.scrollTop).join();
  if (DATA.entries.length) saveState({ scroll });
  location.reload();
}

function watch() {
  const again = ({ target }) => {
    target.remove();
    setTimeout(watch, WATCH_INTERVAL_MS);
  };
  document.head.append(
    el("script", { src: `./${DATA.watch[0]}?${Date.now()}`, onload: again, onerror: again }),
  );
}

function start() {
  const saved = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  setTheme(saved.theme ?? "");
  if (DATA.watch) watch();
  if (!DATA.entries.length) {
    document.body.dataset.view = "failed";
    return drawNotices([]);
  }
  const rowAt = (event) => event.target.closest(".row")?.rows[0];
  const onMove = (event) => {
    const row = rowAt(event),
      token = event.target.token ?? null;
    if ((row ?? state.chosen) !== state.focus || token !== state.register) pointAt(row, token);
  };
  filled(
    byId("view"),
    {
      onmousemove: onMove,
      onmouseleave: () => pointAt(null),
      onclick: (event) => rowAt(event) && click(rowAt(event)),
      ondblclick: () =>
        state.chosen?.target != null && choose(state.chosen.listing.rows[state.chosen.target]),
    },
    [],
  );
  byId("kernel").onchange = ({ target }) => show({ entry: +target.value });
  byId("raw").onclick = () => show({ raw: !state.raw });
  byId("theme").onclick = switchTheme;
  byId("help").onclick = () => byId("keys").showModal();
  byId("find").oninput = () => find(0);
  document.onkeydown = onKey;
  makeDraggable(byId("sash"), (_, dy) => {
    const panel = byId("inspector");
    panel.style.height = `${clamp(panel.offsetHeight - dy, 40, innerHeight - 200)}px`;
  });
  drawPicker();
  return restoreState(saved);
}

start();
