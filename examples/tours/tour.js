// Finds a short tour by simulated annealing, which reverses one stretch of it at a time.

const STEPS = 3000;
const FIRST_TEMPERATURE = 0.5;
const LAST_TEMPERATURE = 0.05;

export function tour(cities) {
  const count = cities.length;
  const distance = cities.map(([x, y]) => cities.map(([otherX, otherY]) => Math.hypot(x - otherX, y - otherY)));
  const order = cities.map((_, index) => index);
  const cooling = (LAST_TEMPERATURE / FIRST_TEMPERATURE) ** (1 / STEPS);

  for (let step = 0, temperature = FIRST_TEMPERATURE; step < STEPS; step++, temperature *= cooling) {
    let from = 1 + Math.floor(Math.random() * (count - 1));
    let to = 1 + Math.floor(Math.random() * (count - 1));
    if (from > to) [from, to] = [to, from];
    const before = distance[order[from - 1]];
    const after = distance[order[(to + 1) % count]];
    const added = before[order[to]] + after[order[from]] - before[order[from]] - after[order[to]];
    if (added < 0 || Math.random() < Math.exp(-added / temperature)) {
      for (; from < to; from++, to--) {
        const city = order[from];
        order[from] = order[to];
        order[to] = city;
      }
    }
  }
  return order;
}
