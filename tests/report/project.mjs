// A repository with a benchmark, and the real program to make histories in it.
import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import fs from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";

const WASMEVAL = path.resolve(process.env.WASMEVAL);

const BENCHMARK = String.raw`
{ read -r ms; read -r said; } <work.txt
((ms > 0)) && pass=true || pass=false
printf '{"pass": %s, "score": %s, "feedback": "%s"}\n' $pass "$ms" "$(sed 's/"/\\"/g' <<<"$said")"
`;

export class Project {
  constructor() {
    this.home = fs.realpathSync(fs.mkdtempSync(path.join(tmpdir(), "wasmeval-report-")));
    const { PATH, WASMEVAL_CACHE_DIR } = process.env;
    const env = { PATH, WASMEVAL_CACHE_DIR: path.resolve(WASMEVAL_CACHE_DIR), HOME: this.home };
    this.options = { cwd: path.join(this.home, "sort"), env, encoding: "utf8" };
    fs.mkdirSync(this.options.cwd);
    process.on("exit", () => fs.rmSync(this.home, { recursive: true, force: true }));
  }

  /** The score is the first line of `work.txt`, and lower is better. The second is the feedback. */
  static mission(moreSettings = "") {
    const project = new Project();
    project.write("bench.sh", BENCHMARK);
    const settings = 'name = "sort"\nevaluator = { command = "bash bench.sh" }\nscope = ["work.txt"]\n';
    project.write("wasmeval.toml", `${settings}direction = "lower"\n${moreSettings}`);
    project.write("mission.md", "Be quick.\n");
    project.write("work.txt", "100\n");
    project.git("init", "-q", "-b", "main");
    project.git("add", "-A");
    project.git("commit", "-q", "-m", "Start");
    return project;
  }

  write(name, text) {
    fs.writeFileSync(path.join(this.options.cwd, name), text);
  }

  git(...words) {
    const identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"];
    const done = spawnSync("git", [...identity, ...words], this.options);
    assert.equal(done.status, 0, done.stderr);
  }

  run(...words) {
    const done = spawnSync(WASMEVAL, ["--json", "--allow-native", ...words], this.options);
    assert.ok([0, 1].includes(done.status), done.stderr);
    return JSON.parse(done.stdout);
  }

  start(...words) {
    return spawn(WASMEVAL, words, this.options);
  }

  attempt(work, description, ...flags) {
    this.write("work.txt", `${work}\n`);
    return this.run("try", "-m", description, ...flags);
  }

  report(...flags) {
    return this.run("report", ...flags).output;
  }

  /** Writes pi's log from [score, status, description] rows. */
  log(runs) {
    const config = { type: "config", name: "sort", metricName: "ms", bestDirection: "lower" };
    const lines = runs.map(([metric, status, description], run) => ({ run, metric, status, description }));
    this.write("log.jsonl", [config, ...lines].map((line) => `${JSON.stringify(line)}\n`).join(""));
    return ["--log", "log.jsonl"];
  }

  /**
   * Grows the ledger to `count` experiments without evaluating them. They are copies of the last real one, in
   * a seeded population search whose parents are often discards.
   */
  grow(count) {
    const file = path.join(this.options.cwd, ".git/wasmeval/sort/ledger.jsonl");
    const records = fs.readFileSync(file, "utf8").trimEnd().split("\n").map((line) => JSON.parse(line));
    const real = records.filter((record) => record.type === "experiment");
    const last = real.at(-1);
    let [sum, seed, best, text] = [records.at(-1).sum, 1, Math.min(...real.map((it) => it.result.score)), ""];
    const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
    const append = (record) => {
      const body = JSON.stringify({ ...record, sum: undefined }).slice(0, -1);
      sum = createHash("sha256").update(sum + body).digest("hex").slice(0, 16);
      text += `${body},"sum":"${sum}"}\n`;
    };
    const population = [{ number: last.number, score: last.result.score }];
    for (let number = real.length; number < count; number++) {
      const parent = population[Math.floor(random() * population.length)];
      const score = Number((parent.score * (0.985 + random() ** 2 * 0.25)).toFixed(3));
      const pass = random() > 0.06;
      const decision = pass && score < best ? "keep" : "discard";
      if (pass) population.push({ number, score });
      population.sort((a, b) => a.score - b.score).splice(12);
      best = population[0].score;
      const time = new Date(Date.parse(last.time) + number * 3000).toISOString();
      const made = { number, iteration: number, parent: parent.number, time, decision, description: `Idea ${number}` };
      append({ ...last, ...made, result: { ...last.result, pass, score }, effect: {} });
    }
    append({ type: "done" });
    fs.appendFileSync(file, text);
  }
}
