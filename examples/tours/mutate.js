// Scales one numeric constant of the candidate by a random factor between a third and three.

const CONSTANT = /^const ([A-Z_]+) = ([\d.e+-]+);$/gm;

export function propose({ files }) {
  const source = files["tour.js"];
  const constants = [...source.matchAll(CONSTANT)];
  if (!constants.length) throw new Error("tour.js has no line such as `const STEPS = 3000;` to tune");

  const [line, name, value] = constants[Math.floor(Math.random() * constants.length)];
  const scaled = Number((value * 3 ** (2 * Math.random() - 1)).toPrecision(2));
  return {
    description: `Change ${name} from ${value} to ${scaled}`,
    files: { "tour.js": source.replace(line, `const ${name} = ${scaled};`) },
  };
}
