// This package's part of `tools/bench sdk`, which passes a part's name and its settings. Prints the
// median milliseconds of each contestant as JSON.
import { execFileSync } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";

import { Sandbox, Server } from "../src/index.js";

interface Settings {
  turns: number;
  pauseMs: number;
  forks: number;
  change: string;
}

const [part, json = "{}"] = process.argv.slice(2);
const { turns, pauseMs, forks, change } = JSON.parse(json) as Settings;
const times = new Map<string, number[]>();

async function timed<T>(name: string, work: () => T | Promise<T>): Promise<T> {
  const start = performance.now();
  const result = await work();
  const took = performance.now() - start;
  times.set(name, [...(times.get(name) ?? []), took]);
  return result;
}

if (part === "pool") {
  await using server = await Server.start("plain.cordon", { pool: 4 });
  for (let turn = 0; turn < turns; turn++) {
    await sleep(pauseMs);
    const box = await timed("pool", async () => {
      const taken = await server.sandbox();
      (await taken.run(["true"])).check();
      return taken;
    });
    await box.close();
  }
} else if (part === "call") {
  await using box = await Sandbox.create("plain.cordon");
  for (let turn = 0; turn < turns; turn++) {
    await timed("bare", () => execFileSync("true", { stdio: "inherit" }));
    (await timed("call", () => box.run(["true"]))).check();
  }
} else {
  for (let turn = 0; turn < turns; turn++) {
    await using server = await Server.start("overlay.cordon", {
      params: { workspace: "workspace" },
    });
    const box = await server.sandbox();
    (await box.run(change)).check();
    await timed("fork", () => box.fork(forks));
  }
}

const median = (values: number[]) => values.sort((a, b) => a - b)[values.length >> 1];
console.log(
  JSON.stringify(Object.fromEntries([...times].map(([name, all]) => [name, median(all)]))),
);
