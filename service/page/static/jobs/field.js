// Painting decision functions, given as scores on a coarse grid, with the training rows on top.

export const COLOURS = ["#2f6fd6", "#e8772e", "#1f9d78", "#b5489c", "#c9a400"];
export const WIDTH = 900;
export const HEIGHT = 600;
const INK = [28, 36, 48];

const channels = (hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
const TINTS = COLOURS.map((hex) => channels(hex).map((value) => 255 - 0.16 * (255 - value)));

export function draw(context, plane, steps) {
  const fields = steps.map((step) => enlarge(step.scores, plane.side));
  const pairs = steps.map((step) => plane.pairs?.[step.function] ?? [0, 1]);
  const image = context.createImageData(WIDTH, HEIGHT);
  const votes = new Float32Array(COLOURS.length);
  for (let pixel = 0; pixel < WIDTH * HEIGHT; pixel++) {
    votes.fill(0);
    for (let f = 0; f < fields.length; f++) votes[pairs[f][fields[f][pixel] > 0 ? 0 : 1]] += 1;
    let winner = 0;
    let ink = 0;
    for (let k = 1; k < votes.length; k++) if (votes[k] > votes[winner]) winner = k;
    for (let f = 0; f < fields.length; f++) {
      if (pairs[f].includes(winner)) ink = Math.max(ink, lineInk(fields[f], pixel, plane.classes));
    }
    for (let c = 0; c < 3; c++)
      image.data[4 * pixel + c] = TINTS[winner][c] * (1 - ink) + INK[c] * ink;
    image.data[4 * pixel + 3] = 255;
  }
  context.putImageData(image, 0, 0);
  drawPoints(context, plane, new Set(steps.flatMap((step) => step.support)));
}

// How much of a pixel the boundary or a margin covers, by its distance from them.
function lineInk(field, pixel, hasMargins) {
  if (pixel % WIDTH === 0 || pixel < WIDTH) return 0;
  const [dx, dy] = [field[pixel] - field[pixel - 1], field[pixel] - field[pixel - WIDTH]];
  const slope = Math.sqrt(dx * dx + dy * dy) + 1e-12;
  const size = Math.abs(field[pixel]);
  const boundary = Math.min(1, 1.7 - size / slope);
  const margin = hasMargins ? 0.45 * Math.min(1, 1.1 - Math.abs(size - 1) / slope) : 0;
  return slope < 1e-9 ? 0 : Math.max(0, boundary, margin);
}

// Bilinear interpolation of the grid, whose first row is the lowest.
function enlarge(grid, side) {
  const field = new Float32Array(WIDTH * HEIGHT);
  for (let y = 0; y < HEIGHT; y++) {
    const v = (1 - (y + 0.5) / HEIGHT) * (side - 1);
    for (let x = 0; x < WIDTH; x++) {
      const u = ((x + 0.5) / WIDTH) * (side - 1);
      const at = Math.floor(v) * side + Math.floor(u);
      const low = grid[at] + (u % 1) * (grid[at + 1] - grid[at]);
      const high = grid[at + side] + (u % 1) * (grid[at + side + 1] - grid[at + side]);
      field[y * WIDTH + x] = low + (v % 1) * (high - low);
    }
  }
  return field;
}

function drawPoints(context, plane, support) {
  const [[left, bottom], [right, top]] = plane.corners;
  context.strokeStyle = `rgb(${INK})`;
  context.lineWidth = 1.3;
  plane.points.forEach(([x, y], index) => {
    const circle = (radius) => {
      const path = new Path2D();
      path.arc(
        (WIDTH * (x - left)) / (right - left),
        (HEIGHT * (top - y)) / (top - bottom),
        radius,
        0,
        2 * Math.PI,
      );
      return path;
    };
    context.fillStyle = COLOURS[plane.point_classes?.[index] ?? 0];
    context.fill(circle(4.5));
    if (support.has(index)) context.stroke(circle(8));
  });
}
