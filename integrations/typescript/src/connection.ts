// One connection to `cordon serve`: it numbers the requests, and routes replies and events to them.
import { CordonError, errorFrom, ServerError } from "./errors.js";
import { encodeLine, type Frame, FrameReader, type Header, NO_BYTES } from "./frames.js";
import type { Transport } from "./transport.js";

const PROTOCOL_VERSION = 1;
// Input goes in pieces of this size, so that other requests need not wait behind a large one.
const PIECE = 1 << 20;

export interface Reply<T> {
  result: T;
  payload: Buffer;
}

export interface Extras {
  payload?: Uint8Array | undefined;
  /** Cancels the request. It is rejected with the signal's reason once the server has ended it. */
  signal?: AbortSignal | undefined;
  onEvent?: ((frame: Frame) => void) | undefined;
}

export interface Exchange<T> {
  id: number;
  reply: Promise<Reply<T>>;
}

interface Pending {
  resolve: (reply: Reply<unknown>) => void;
  reject: (error: Error) => void;
  onEvent: Extras["onEvent"];
}

export function toBytes(data: string | Uint8Array): Uint8Array {
  if (typeof data === "string") return Buffer.from(data);
  if (!ArrayBuffer.isView(data)) throw new TypeError("data must be a string or a Uint8Array");
  return Buffer.from(data.buffer, data.byteOffset, data.byteLength);
}

export class Connection {
  /** Who hears the events of each sandbox, by its number. */
  readonly listeners = new Map<number, (event: Header) => void>();

  readonly #transport: Transport;
  readonly #pending = new Map<number, Pending>();
  readonly #ended: Promise<void>;
  #lastId = 0;
  #failure: CordonError | undefined;

  static async open(transport: Transport): Promise<Connection> {
    const connection = new Connection(transport);
    try {
      await connection.request("hello", { version: PROTOCOL_VERSION, ends_with_process: true });
    } catch (error) {
      await connection.close();
      throw error;
    }
    transport.onGreeted?.();
    return connection;
  }

  private constructor(transport: Transport) {
    this.#transport = transport;
    const reader = new FrameReader();
    transport.input.on("data", (chunk: Buffer) => {
      try {
        for (const frame of reader.read(chunk)) this.#route(frame);
      } catch (cause) {
        this.#fail(new ServerError("protocol", "the server's answer cannot be read", { cause }));
        transport.input.destroy();
        transport.output.destroy();
      }
    });
    this.#ended = transport.ended.then((why) => {
      this.#fail(new ServerError("server_gone", why));
    });
  }

  /** Why the connection takes no more requests, if it does not. */
  get failure(): CordonError | undefined {
    return this.#failure;
  }

  async request<T>(op: string, fields: object, extras: Extras = {}): Promise<Reply<T>> {
    return this.begin<T>(op, fields, extras).reply;
  }

  /** Sends a request whose id the caller needs before the reply comes. */
  begin<T>(op: string, fields: object, extras: Extras = {}): Exchange<T> {
    const { payload = NO_BYTES, signal, onEvent } = extras;
    signal?.throwIfAborted();
    if (this.#failure) throw this.#failure;
    const id = ++this.#lastId;
    const cancel = (): void => {
      this.notify("cancel", { request: id });
    };
    const isLarge = payload.length > PIECE;
    this.#send(
      { id, op, ...fields, ...(isLarge && { more_input: true }) },
      payload.subarray(0, PIECE),
    );
    let reply = new Promise<Reply<unknown>>((resolve, reject) => {
      this.#pending.set(id, { resolve, reject, onEvent });
    });
    if (this.#pending.size === 1) this.#transport.keepAlive(true);
    // If the rest cannot be sent, the request is usually over, and its own reply says why.
    if (isLarge) this.input(id, payload.subarray(PIECE), { end: true }).catch(cancel);
    if (signal) {
      signal.addEventListener("abort", cancel, { once: true });
      reply = reply.finally(() => {
        signal.removeEventListener("abort", cancel);
        signal.throwIfAborted();
      });
    }
    return { id, reply: reply as Promise<Reply<T>> };
  }

  /** Passes bytes to a request that was sent with `more_input`, as fast as it takes them. */
  async input(request: number, data: Uint8Array, { end }: { end: boolean }): Promise<void> {
    let sent = 0;
    do {
      const payload = data.subarray(sent, (sent += PIECE));
      await this.begin("input", { request, end: end && sent >= data.length }, { payload }).reply;
    } while (sent < data.length);
  }

  /** Sends a request that gets no reply. */
  notify(op: string, fields: object): void {
    if (!this.#failure) this.#send({ op, ...fields });
  }

  /** Resolves once the server has stopped this connection's sandboxes and closed its end. */
  async close(): Promise<void> {
    this.#failure ??= new ServerError("closed", "the connection to the server was closed");
    this.#transport.keepAlive(true);
    this.#transport.output.end();
    await this.#ended;
  }

  #send(header: object, payload: Uint8Array = NO_BYTES): void {
    const line = encodeLine(payload.length > 0 ? { ...header, bytes: payload.length } : header);
    this.#transport.output.write(payload.length > 0 ? Buffer.concat([line, payload]) : line);
  }

  #route(frame: Frame): void {
    const { id, sandbox, event, result, error } = frame.header;
    if (id === undefined) {
      if (event === "fatal" && error) this.#fail(errorFrom(error));
      if (sandbox !== undefined) this.listeners.get(sandbox)?.(frame.header);
      return;
    }
    const pending = this.#pending.get(id);
    if (event !== undefined) {
      pending?.onEvent?.(frame);
      return;
    }
    this.#pending.delete(id);
    // An idle connection does not keep Node running. When Node exits, the server cleans up.
    if (this.#pending.size === 0 && !this.#failure) this.#transport.keepAlive(false);
    if (error) pending?.reject(errorFrom(error));
    else pending?.resolve({ result, payload: frame.payload });
  }

  #fail(error: CordonError): void {
    this.#failure ??= error;
    for (const { reject } of this.#pending.values()) reject(this.#failure);
    this.#pending.clear();
  }
}
