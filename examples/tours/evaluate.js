// Scores a candidate by the mean length of its tours of random maps.
import { CandidateError, cost, params, start } from "wasmeval";

export function evaluate() {
  let total = 0;
  let mostFuel = 0;
  for (let map = 0; map < params.maps; map++) {
    const cities = Array.from({ length: params.cities }, () => [Math.random(), Math.random()]);
    const candidate = start({ fuel: params.fuel });
    let order;
    try {
      order = candidate.tour(cities);
    } catch (error) {
      if (!(error instanceof CandidateError && error.kind === "out_of_fuel")) throw error;
      return { pass: false, feedback: `Map ${map} needed more than ${params.fuel} fuel.` };
    }
    if (!visitsEachOnce(order, cities)) {
      return { pass: false, feedback: `The tour of map ${map} does not visit every city exactly once.` };
    }
    total += length(order.map((index) => cities[index]));
    mostFuel = Math.max(mostFuel, cost(candidate).fuel);
  }
  return { pass: true, score: total / params.maps, metrics: { budget_used: mostFuel / params.fuel } };
}

function visitsEachOnce(order, cities) {
  return Array.isArray(order) && order.length === cities.length && cities.every((_, index) => order.includes(index));
}

function length(stops) {
  return stops.reduce((sum, [x, y], index) => {
    const [previousX, previousY] = stops.at(index - 1);
    return sum + Math.hypot(x - previousX, y - previousY);
  }, 0);
}
