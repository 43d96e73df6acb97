import { PNG } from 'pngjs';

const [WIDTH, HEIGHT] = [240, 160];
const [BLUE, RED, WHITE, YELLOW] = ['1f4e9c', 'd6362b', 'ffffff', 'f7c51e'];

/** International signal flags. `colour` takes a point, with both coordinates from -1 to 1. */
export const FLAGS = {
  Oscar: { meaning: 'Man overboard.', colour: (x, y) => (x > y ? RED : YELLOW) },
  Papa: { meaning: 'About to sail.', colour: (x, y) => (Math.max(Math.abs(x), Math.abs(y)) < 1 / 3 ? WHITE : BLUE) },
  Uniform: { meaning: 'You are running into danger.', colour: (x, y) => (x < 0 === y < 0 ? RED : WHITE) },
};

export function drawFlag(name) {
  const png = new PNG({ width: WIDTH, height: HEIGHT });
  for (let pixel = 0; pixel < WIDTH * HEIGHT; pixel++) {
    const [x, y] = [(pixel % WIDTH) / WIDTH, Math.floor(pixel / WIDTH) / HEIGHT];
    png.data.write(`${FLAGS[name].colour(2 * x - 1, 2 * y - 1)}ff`, pixel * 4, 'hex');
  }
  return PNG.sync.write(png);
}
