// Gives the test file that imports it a folder, a store and policies of its own.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

function variable(name: string): string {
  return (
    process.env[name] ?? assert.fail(`${name} is not set; use integrations/typescript/test/run`)
  );
}

export const program = variable("CORDON_PROGRAM");
export const checkout = variable("CHECKOUT");
/** The package's entry point, for the scripts that tests write. */
export const entry = new URL("../src/index.js", import.meta.url).href;

const folder = mkdtempSync(join(tmpdir(), "site-"));
process.chdir(folder);
process.env["CORDON_HOME"] = join(folder, "store");

let policies = 0;

/** Writes a policy with Python, a private /tmp and `rules`, and returns its path. */
export function policy(rules = "", params = ""): string {
  const path = `p${++policies}.cordon`;
  const base = `isolation namespace; workdir "/tmp"; mounts { tmpfs "/tmp" }`;
  writeFileSync(path, `${params}\npolicy p extends std.python {\n${base}\n${rules}\n}\n`);
  return path;
}

export function cordon(...words: string[]): string {
  return execFileSync(program, words, { encoding: "utf8", stdio: "pipe" });
}

/** The events of a run that match the flags of `cordon audit query`. */
export function events(run: string, ...flags: string[]): Record<string, unknown>[] {
  const lines = cordon("audit", "query", "--run", run, "--format", "json", ...flags).split("\n");
  return lines.filter(Boolean).map((line) => JSON.parse(line) as Record<string, unknown>);
}

let markers = 0;

/** A long time for `sleep`, by which no other process is known. */
export function marker(): string {
  return `9${process.pid}.${++markers}`;
}

/** The ids of the host's processes that have `word` among their arguments. */
export function processesWith(word: string): number[] {
  const has = (pid: string): boolean => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, "utf8").split("\0").includes(word);
    } catch {
      return false; // It has ended.
    }
  };
  return readdirSync("/proc").filter(has).map(Number);
}

export async function until(what: string, holds: () => boolean | Promise<boolean>): Promise<void> {
  for (let tries = 0; !(await holds()); tries++) {
    assert.ok(tries < 6000, `gave up waiting until ${what}`);
    await sleep(10);
  }
}

export const running = (word: string) =>
  until(`${word} runs`, () => processesWith(word).length > 0);
export const gone = (word: string) => until(`${word} ends`, () => processesWith(word).length === 0);
