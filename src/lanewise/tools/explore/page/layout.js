// Lays a flow graph out in ranks, after Sugiyama: every edge but a loop's runs downward.

const NODE_GAP = 22,
  RANK_GAP = 32,
  GRAPH_MARGIN = 24,
  LANE_WEIGHT = 8;

/** Reverse postorder, in which only the edges that close loops lead backward. */
function flowOrder(successors) {
  const seen = new Set(),
    order = [];
  successors.forEach((_, root) => {
    const stack = seen.has(root) ? [] : [[root, 0]];
    while (stack.length) {
      const top = stack.at(-1),
        next = successors[top[0]][top[1]++];
      seen.add(top[0]);
      if (next === undefined) order.push(stack.pop()[0]);
      else if (!seen.has(next)) stack.push([next, 0]);
    }
  });
  return order.reverse();
}

/** Puts a rank's nodes as near to their `wish` as their order and widths allow. */
function settle(rank) {
  const groups = [];
  let offset = 0;
  for (const node of rank) {
    node.offset = offset + node.width / 2;
    offset += node.width + NODE_GAP;
    const isLongEdge = !node.width && [...node.above, ...node.below].some((x) => !x.width);
    const weight = isLongEdge ? LANE_WEIGHT : 1; // so that it stays straight
    let group = { nodes: [node], weight, sum: weight * (node.wish - node.offset) };
    while (groups.length && groups.at(-1).sum / groups.at(-1).weight > group.sum / group.weight) {
      const last = groups.pop();
      group = {
        nodes: [...last.nodes, ...group.nodes],
        weight: last.weight + group.weight,
        sum: last.sum + group.sum,
      };
    }
    groups.push(group);
  }
  for (const { nodes, sum, weight } of groups) {
    for (const node of nodes) node.x = sum / weight + node.offset;
  }
}

/** Gives each node its centre `x` and its top `y`, and each edge the lanes that it runs through. */
function layOut(sizes, successors) {
  const order = flowOrder(successors),
    place = [],
    ranks = [],
    edges = [];
  const nodes = sizes.map((size) => ({ ...size, rank: 0, above: [], below: [] }));
  const add = (node) => (ranks[node.rank] ??= []).push(node) && node;
  order.forEach((node, at) => (place[node] = at));
  for (const from of order) {
    for (const to of successors[from].filter((each) => place[each] > place[from])) {
      nodes[to].rank = Math.max(nodes[to].rank, nodes[from].rank + 1);
    }
  }
  nodes.forEach(add);
  for (const from of order) {
    successors[from].forEach((to, choice) => {
      const isBack = place[to] <= place[from],
        lanes = [];
      const [upper, lower] = isBack ? [nodes[to], nodes[from]] : [nodes[from], nodes[to]];
      for (let rank = upper.rank + !isBack; rank <= lower.rank - !isBack; rank++) {
        lanes.push(add({ rank, width: 0, height: 0, above: [], below: [] }));
      }
      if (isBack) lanes[0].beside = upper;
      const chain = isBack ? lanes : [upper, ...lanes, lower];
      chain
        .slice(1)
        .forEach((node, at) => node.above.push(chain[at]) && chain[at].below.push(node));
      edges.push({ from: nodes[from], to: nodes[to], choice, isBack, lanes, block: from });
    });
  }
  const mean = (some) => some.reduce((sum, node) => sum + node.x, 0) / some.length;
  const sweep = (some, side, sorts) =>
    some.forEach((rank) => {
      for (const node of rank) node.wish = node[side].length ? mean(node[side]) : (node.x ?? 0);
      if (sorts) {
        for (const node of rank.filter((each) => each.beside)) node.wish = node.beside.wish - 1;
        rank.sort((a, b) => a.wish - b.wish);
      }
      settle(rank);
    });
  sweep(ranks, "above", true);
  for (let round = 0; round < 2; round++) {
    sweep(ranks.toReversed(), "below", false);
    sweep(ranks, "above", false);
  }
  const left = ranks.reduce((least, [node]) => Math.min(least, node.x - node.width / 2), Infinity);
  let width = 0,
    y = GRAPH_MARGIN;
  for (const rank of ranks) {
    const bottom = y + rank.reduce((most, node) => Math.max(most, node.height), 0);
    for (const node of rank) {
      Object.assign(node, { x: node.x - left + GRAPH_MARGIN, y, bottom });
      width = Math.max(width, node.x + node.width / 2 + GRAPH_MARGIN);
    }
    y = bottom + RANK_GAP;
  }
  return { nodes, edges, width, height: y };
}
