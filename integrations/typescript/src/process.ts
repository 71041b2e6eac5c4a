/// <reference lib="esnext.disposable" preserve="true" />
import { type Connection, toBytes } from "./connection.js";
import { CordonError, refuseUnknown } from "./errors.js";
import { NO_BYTES } from "./frames.js";
import type { OutputStream } from "./output.js";
import { type Result, resultFrom } from "./results.js";

/** A piece of a command's output. A terminal has only `stdout`. */
export interface Output {
  readonly stream: "stdout" | "stderr";
  readonly data: Uint8Array;
  /** `data` as UTF-8. A character that spans two pieces comes whole with the second. */
  readonly text: string;
}

/** A name such as `"SIGINT"`, or its number. */
export type Signal = `SIG${string}` | number;

export interface Abortable {
  /** Ends the operation, which is then rejected with the signal's reason. */
  signal?: AbortSignal | undefined;
}

/** A command that is running. It pauses once about 1 MiB of its output is unread. */
export class Process implements AsyncIterable<Output>, AsyncDisposable {
  /** The call's number in the journal. */
  readonly call: number;

  readonly #connection: Connection;
  readonly #output: OutputStream;
  #writes: Promise<unknown> = Promise.resolve();
  #result: Promise<Result> | undefined;

  /** @internal */
  constructor(connection: Connection, output: OutputStream, call: number) {
    this.#connection = connection;
    this.#output = output;
    this.call = call;
  }

  /** Writes to standard input. Writes keep their order, and are dropped if the command has ended. */
  async write(data: string | Uint8Array): Promise<void> {
    await this.#input(toBytes(data), { end: false });
  }

  async closeInput(): Promise<void> {
    await this.#input(NO_BYTES, { end: true });
  }

  async resize(rows: number, columns: number): Promise<void> {
    await this.#control("resize", { rows, columns });
  }

  /** Nothing happens if the command has ended. */
  async signal(signal: Signal): Promise<void> {
    await this.#control("signal", { signal });
  }

  async kill(): Promise<void> {
    await this.signal("SIGKILL");
  }

  /** The next piece of output, or `undefined` at the end. `signal` ends the wait, not the command. */
  async read({ signal, ...rest }: Abortable = {}): Promise<Output | undefined> {
    refuseUnknown(rest);
    return this.#output.read(signal);
  }

  /** Waits for the end. The result holds the output that was not read. */
  wait(): Promise<Result> {
    this.#result ??= this.#output.collect().then(async (output) => {
      return resultFrom((await this.#output.reply).result, output);
    });
    return this.#result;
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Output, void> {
    for (let output; (output = await this.read());) yield output;
  }

  /** Kills the command and all that it started, unless it has ended. */
  async [Symbol.asyncDispose](): Promise<void> {
    await this.#output.cancel();
  }

  #input(data: Uint8Array, how: { end: boolean }): Promise<void> {
    const write = this.#writes.then(() =>
      this.#unlessOver(() => this.#connection.input(this.#output.id, data, how)),
    );
    this.#writes = write.catch(() => undefined);
    return write;
  }

  #control(op: string, fields: object): Promise<void> {
    const request = this.#output.id;
    return this.#unlessOver(() => this.#connection.request(op, { request, ...fields }));
  }

  // A command can end at any moment, so a caller cannot avoid acting on one that has.
  async #unlessOver(act: () => Promise<unknown>): Promise<void> {
    try {
      if (!this.#output.isOver) await act();
    } catch (error) {
      if (!(error instanceof CordonError && error.code === "not_found")) throw error;
    }
  }
}
