// Cuts a rectangle into one for each size, all as near to squares as rows allow. The sizes come largest first.

function squarify(sizes, { x, y, width, height }) {
  const scale = (width * height) / sizes.reduce((sum, size) => sum + size, 0);
  const areas = sizes.map((size) => size * scale);
  const boxes = [];
  while (boxes.length < areas.length) {
    const isColumn = width >= height; // A row runs along the shorter side.
    const side = isColumn ? height : width;
    const row = bestRow(areas, boxes.length, side);
    const thickness = row.reduce((sum, area) => sum + area, 0) / side;
    let along = 0;
    for (const area of row) {
      const length = area / thickness;
      boxes.push(
        isColumn
          ? { x, y: y + along, width: thickness, height: length }
          : { x: x + along, y, width: length, height: thickness },
      );
      along += length;
    }
    if (isColumn) [x, width] = [x + thickness, width - thickness];
    else [y, height] = [y + thickness, height - thickness];
  }
  return boxes;
}

// A row grows for as long as that makes its worst box more of a square.
function bestRow(areas, start, side) {
  const worst = (sum, smallest) => Math.max((areas[start] * side ** 2) / sum ** 2, sum ** 2 / (smallest * side ** 2));
  let end = start + 1;
  for (let sum = areas[start]; end < areas.length; sum += areas[end++]) {
    if (worst(sum + areas[end], areas[end]) > worst(sum, areas[end - 1])) break;
  }
  return areas.slice(start, end);
}
