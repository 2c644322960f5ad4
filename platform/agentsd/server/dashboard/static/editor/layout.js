// Lays steps out in rows, each below all that it waits for. A link that passes a row gets a lane of its own there.

export const WIDTH = 180, HEIGHT = 58;
const ROW = HEIGHT + 46, GAP = 20, LANE = 4, MARGIN = 22;

export function layout(names, links) {
  const boxes = new Map(names.map((name) => [name, { name, width: WIDTH, above: [] }]));
  const sources = Map.groupBy(links, (link) => link.target);
  const rowOf = (name) => {
    const box = boxes.get(name);
    if (box.row === undefined) {
      box.row = -1; // a cycle ends here
      box.row = Math.max(-1, ...(sources.get(name) ?? []).map((link) => rowOf(link.source))) + 1;
    }
    return box.row;
  };
  const rows = [];
  for (const name of names) (rows[rowOf(name)] ??= []).push(boxes.get(name));
  const routes = links.map((link) => {
    const stops = [boxes.get(link.source)], last = boxes.get(link.target);
    for (let row = stops[0].row + 1; row < last.row; row++) {
      stops.push({ row, width: LANE, above: [stops.at(-1)] });
      (rows[row] ??= []).push(stops.at(-1));
    }
    if (last.row > stops[0].row) last.above.push(stops.at(-1));
    return { link, stops: [...stops, last] };
  });
  rows.forEach(spread);
  const all = rows.flat(), left = Math.min(0, ...all.map((box) => box.x - box.width / 2));
  for (const box of all) Object.assign(box, { x: box.x - left + MARGIN, y: MARGIN + box.row * ROW });
  const width = Math.max(0, ...all.map((box) => box.x + box.width / 2)) + MARGIN;
  return { boxes, routes, width, height: rows.length * ROW + MARGIN };
}

/** Puts each box as near as it can be to the middle of those above it. `x` is a box's centre. */
function spread(row) {
  const mean = (numbers) => numbers.reduce((sum, it) => sum + it, 0) / (numbers.length || 1);
  for (const box of row) box.wish = mean(box.above.map((it) => it.x));
  row.sort((one, other) => one.wish - other.wish);
  let edge = -Infinity;
  for (const box of row) {
    box.x = Math.max(box.wish, edge + GAP + box.width / 2);
    edge = box.x + box.width / 2;
  }
  const drift = mean(row.map((box) => box.x - box.wish));
  for (const box of row) box.x -= drift;
}

export function curve(from, to) {
  const bend = Math.max(22, Math.abs(to.y - from.y) / 2);
  return `C${from.x} ${from.y + bend} ${to.x} ${to.y - bend} ${to.x} ${to.y}`;
}

/** The SVG path of a route, with its arrowhead. */
export function pathOf([first, ...rest]) {
  let at = { x: first.x, y: first.y + HEIGHT }, path = `M${at.x} ${at.y}`;
  for (const stop of rest) {
    path += curve(at, { x: stop.x, y: stop.y - 8 });
    at = { x: stop.x, y: stop.y + HEIGHT };
    path += stop.name === undefined ? `V${at.y}` : "v7m-4 -5l4 5l4 -5";
  }
  return path;
}
