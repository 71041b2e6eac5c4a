// The two ways to reach a server: as a child on its standard streams, or through its socket.
import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { createConnection, Socket } from "node:net";
import type { Readable, Writable } from "node:stream";
import { fileURLToPath } from "node:url";

export interface Transport {
  readonly input: Readable;
  readonly output: Writable;
  /** Resolves with a description of the end, after the last byte of `input`. */
  readonly ended: Promise<string>;
  /** Sets whether the transport keeps Node's event loop running. */
  keepAlive(wanted: boolean): void;
  /** Called once the server has answered `hello`. */
  onGreeted?(): void;
}

const KEPT_ERROR_TEXT = 4096;

function findProgram(chosen: string | undefined): string {
  const named = [chosen, process.env["CORDON_PROGRAM"]].find(Boolean);
  if (named !== undefined) return named;
  const carried = fileURLToPath(new URL("../_programs/bin/cordon", import.meta.url));
  return existsSync(carried) ? carried : "cordon";
}

export function spawnServer(chosen: string | undefined, flags: string[]): Transport {
  const program = findProgram(chosen);
  // In a session of its own, so that Ctrl-C is for this program to handle. The server needs no
  // signal to end: it does so when its input closes, however this process dies.
  const child = spawn(program, ["serve", ...flags], { detached: true });
  const pipes = [child.stdin, child.stdout, child.stderr].filter((pipe) => pipe instanceof Socket);
  let said = "";
  let isGreeted = false;
  child.stdin.on("error", () => undefined); // `ended` reports why the server stopped reading.
  // Alerts for the sink `stderr` are passed on. Why a server cannot start goes in the error alone.
  child.stderr.setEncoding("utf8").on("data", (text: string) => {
    said = (said + text).slice(-KEPT_ERROR_TEXT);
    if (isGreeted) process.stderr.write(text);
  });
  const ended = new Promise<string>((resolve) => {
    child.on("error", (error) => {
      resolve(`cannot start ${JSON.stringify(program)}: ${error.message}`);
    });
    child.on("close", (status, signal) => {
      const how = signal ? `was killed by ${signal}` : `exited with status ${String(status)}`;
      resolve(`the server ${how}\n${said}`.trimEnd());
    });
  });
  return {
    input: child.stdout,
    output: child.stdin,
    ended,
    onGreeted() {
      isGreeted = true;
      if (said !== "") process.stderr.write(said);
    },
    keepAlive(wanted) {
      for (const handle of [child, ...pipes]) handle[wanted ? "ref" : "unref"]();
    },
  };
}

export function connectToServer(path: string): Transport {
  const socket = createConnection({ path });
  const ended = new Promise<string>((resolve) => {
    socket.on("error", (error) => {
      resolve(`the connection to ${JSON.stringify(path)} failed: ${error.message}`);
    });
    socket.on("close", () => {
      resolve("the server closed the connection");
    });
  });
  return {
    input: socket,
    output: socket,
    ended,
    keepAlive: (wanted) => socket[wanted ? "ref" : "unref"](),
  };
}
