// Making elements. Text only ever enters the page as text nodes, so it is never read as markup.

const byId = (id) => document.getElementById(id);
const clamp = (value, least, most) => Math.max(least, Math.min(most, value));
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const percent = (share) => `${Math.round(100 * share)}%`;
const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value != null) node.setAttribute(name, value);
  }
  for (const child of present(children)) node.append(child);
  return node;
}

/** `tag` may end in classes, as in "div.row.gap". */
function el(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const node = document.createElement(name);
  if (classes.length) node.className = classes.join(" ");
  return filled(node, attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function fill(node, ...children) {
  node.replaceChildren();
  return filled(node, {}, children);
}

/** A sentence whose code is in backticks. */
function prose(text) {
  return text.split("`").map((part, at) => (at % 2 ? el("code", {}, part) : part));
}

/** Buttons of which one is pressed. `choices` has [value, label] pairs. */
function switchButtons(choices, current, choose) {
  return choices.map(([value, label]) =>
    el("button", { "aria-pressed": value === current, onclick: () => choose(value) }, label),
  );
}

/** Calls `move(dx, dy)` as the handle is dragged. */
function makeDraggable(handle, move) {
  handle.addEventListener("pointerdown", (start) => {
    let last = start;
    start.preventDefault();
    handle.setPointerCapture(start.pointerId);
    handle.onpointermove = (event) => {
      move(event.clientX - last.clientX, event.clientY - last.clientY);
      last = event;
    };
    handle.onlostpointercapture = () => (handle.onpointermove = null);
  });
}
