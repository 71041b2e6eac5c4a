// A request's output, as the server streams it. The server sends only a little more than has been
// taken from here, so a slow reader stalls its own command and holds no more memory.
import { StringDecoder } from "node:string_decoder";

import type { Connection, Extras, Reply } from "./connection.js";
import type { Frame } from "./frames.js";
import type { Output } from "./process.js";
import type { Captured, Fields } from "./results.js";

export const DEFAULT_MAX_OUTPUT = 16 << 20;

export interface Retention {
  max_output: number;
  keep: "start" | "end" | "ends";
}

/** A request that has output. */
export interface Call extends Extras {
  fields: object;
  retention: Retention;
}

type Kept = readonly [bytes: Buffer, omitted: number];

function captured([stdout, stdoutOmitted]: Kept, [stderr, stderrOmitted]: Kept): Captured {
  return {
    stdout: stdout.toString(),
    stderr: stderr.toString(),
    stdoutBytes: stdout,
    stderrBytes: stderr,
    stdoutOmitted,
    stderrOmitted,
  };
}

/** The output of a request that was not streamed. */
export function capturedIn({ result, payload }: Reply<Fields>): Captured {
  const count = (name: string): number => (result[name] as number | undefined) ?? 0;
  const border = count("stdout_bytes");
  return captured(
    [payload.subarray(0, border), count("stdout_omitted")],
    [payload.subarray(border), count("stderr_omitted")],
  );
}

/** Keeps the start and the end of a stream. Its buffer grows to at most twice the limit, and one piece. */
class Ends {
  readonly #limit: number;
  readonly #fromStart: number;
  #buffer = Buffer.alloc(0);
  #size = 0;
  #omitted = 0;

  constructor({ max_output: limit, keep }: Retention) {
    this.#limit = limit;
    this.#fromStart = { start: limit, end: 0, ends: Math.floor(limit / 2) }[keep];
  }

  add(piece: Uint8Array): void {
    if (this.#size > 2 * this.#limit) this.#dropMiddle();
    const needed = this.#size + piece.length;
    if (needed > this.#buffer.length) {
      const room = Math.max(needed, Math.min(2 * needed, 2 * this.#limit));
      this.#buffer = Buffer.concat([this.#buffer], room);
    }
    this.#buffer.set(piece, this.#size);
    this.#size = needed;
  }

  kept(): Kept {
    if (this.#size > this.#limit) this.#dropMiddle();
    return [this.#buffer.subarray(0, this.#size), this.#omitted];
  }

  #dropMiddle(): void {
    const extra = this.#size - this.#limit;
    this.#buffer.copyWithin(this.#fromStart, this.#fromStart + extra, this.#size);
    this.#size = this.#limit;
    this.#omitted += extra;
  }
}

export class OutputStream {
  readonly id: number;
  /** Settles once the request has been answered. Output may still be waiting to be read. */
  readonly reply: Promise<Reply<Fields>>;
  /** Resolves with the call's number once the command has started, or has failed to. */
  readonly started: Promise<number>;

  readonly #connection: Connection;
  readonly #retention: Retention;
  readonly #decoders = { stdout: new StringDecoder(), stderr: new StringDecoder() };
  // A queue of two stacks. A workload can fill it with a million pieces, and `shift` copies them all.
  #arrived: Output[] = [];
  #next: Output[] = [];
  #readers: (() => void)[] = [];
  #isOver = false;

  constructor(connection: Connection, op: string, { fields, retention, ...extras }: Call) {
    this.#connection = connection;
    this.#retention = retention;
    let onStarted: (call: number) => void;
    const started = new Promise<number>((resolve) => (onStarted = resolve));
    const onEvent = (frame: Frame): void => {
      if (frame.header.event === "started") onStarted(frame.header["call"] as number);
      if (frame.header.event === "output") this.#onOutput(frame);
    };
    const exchange = connection.begin<Fields>(
      op,
      { ...fields, stream: true },
      { ...extras, onEvent },
    );
    this.id = exchange.id;
    this.reply = exchange.reply.finally(() => {
      this.#onEnd();
    });
    this.started = Promise.race([
      started,
      this.reply.then(({ result }) => result["call"] as number),
    ]);
    this.started.catch(() => undefined); // Whoever reads or waits gets the error.
  }

  get isOver(): boolean {
    return this.#isOver;
  }

  /** The next piece, or `undefined` at the end. `signal` ends only this wait. */
  async read(signal?: AbortSignal): Promise<Output | undefined> {
    signal?.throwIfAborted();
    let output;
    while (!(output = this.#take()) && !this.#isOver) await this.#change(signal);
    if (output === undefined) await this.reply;
    else if (!this.#isOver) {
      this.#connection.notify("ack", { request: this.id, count: output.data.length });
    }
    return output;
  }

  /** Reads to the end, and returns what is kept of each stream. */
  async collect(onOutput?: (output: Output) => unknown): Promise<Captured> {
    const ends = { stdout: new Ends(this.#retention), stderr: new Ends(this.#retention) };
    for (let output; (output = await this.read());) {
      ends[output.stream].add(output.data);
      await onOutput?.(output);
    }
    return captured(ends.stdout.kept(), ends.stderr.kept());
  }

  /** Ends the request, and resolves once the server has done so. */
  async cancel(): Promise<void> {
    if (!this.#isOver) this.#connection.notify("cancel", { request: this.id });
    await this.reply.catch(() => undefined);
  }

  #take(): Output | undefined {
    if (this.#next.length === 0) [this.#next, this.#arrived] = [this.#arrived.reverse(), []];
    return this.#next.pop();
  }

  async #change(signal: AbortSignal | undefined): Promise<void> {
    let wake!: () => void;
    const woken = new Promise<void>((resolve) => (wake = resolve));
    this.#readers.push(wake);
    signal?.addEventListener("abort", wake);
    await woken;
    signal?.removeEventListener("abort", wake);
    this.#readers = this.#readers.filter((reader) => reader !== wake);
    signal?.throwIfAborted();
  }

  #onOutput({ header, payload: data }: Frame): void {
    const stream = header["stream"] as Output["stream"];
    this.#arrived.push({ stream, data, text: this.#decoders[stream].write(data) });
    for (const wake of this.#readers) wake();
  }

  #onEnd(): void {
    this.#isOver = true;
    for (const stream of ["stdout", "stderr"] as const) {
      const text = this.#decoders[stream].end(); // U+FFFD, if the last character was cut short.
      if (text !== "") this.#arrived.push({ stream, data: Buffer.alloc(0), text });
    }
    for (const wake of this.#readers) wake();
  }
}
