// The framing of `cordon serve`: one line of JSON, and then as many raw bytes as its field `bytes`
// says. See docs/reference/serve.md.
import { CordonError, type WireError } from "./errors.js";

export interface Header {
  id?: number;
  sandbox?: number;
  event?: string;
  bytes?: number;
  result?: unknown;
  error?: WireError;
  [field: string]: unknown;
}

export interface Frame {
  header: Header;
  payload: Buffer;
}

export const NO_BYTES = Buffer.alloc(0);

const MAX_REQUEST_LINE = 8 << 20;
// No message of a working server comes near this. The largest has two streams of 64 MiB each.
const MAX_INCOMING = 256 << 20;
const LONE_SURROGATE = /\p{Surrogate}/u;

// JSON would turn NaN into null, which means "no limit". And the server closes the connection, with
// all of its sandboxes, when it cannot read a line.
function refuseUnsendable(key: string, value: unknown): unknown {
  if (typeof value === "number" && !Number.isFinite(value)) {
    throw new TypeError(`${key} must be a finite number, not ${value}`);
  }
  for (const text of [key, value]) {
    if (typeof text === "string" && LONE_SURROGATE.test(text)) {
      throw new TypeError(`${JSON.stringify(text.slice(0, 80))} holds half of a surrogate pair`);
    }
  }
  return value;
}

export function encodeLine(header: object): Buffer {
  const line = Buffer.from(JSON.stringify(header, refuseUnsendable) + "\n");
  if (line.length > MAX_REQUEST_LINE) {
    throw new CordonError("limit", "a request may be 8 MiB; pass large data as input or as a file");
  }
  return line;
}

/** Cuts a stream of bytes into frames. It copies a byte at most once. */
export class FrameReader {
  #header: Header | undefined;
  #pieces: Buffer[] = [];
  #size = 0;

  /** Yields the frames that `chunk` completes. Throws if the bytes are not the protocol's. */
  *read(chunk: Buffer): Generator<Frame> {
    for (let rest = chunk; rest.length > 0;) {
      if (this.#header === undefined) {
        const end = rest.indexOf("\n");
        rest = this.#hold(rest, end < 0 ? rest.length : end + 1);
        if (end < 0) return;
        this.#header = parseHeader(this.#release());
      }
      const header = this.#header;
      const wanted = header.bytes ?? 0;
      rest = this.#hold(rest, wanted - this.#size);
      if (this.#size < wanted) return;
      this.#header = undefined;
      yield { header, payload: this.#release() };
    }
  }

  #hold(bytes: Buffer, count: number): Buffer {
    const piece = bytes.subarray(0, count);
    if (piece.length > 0) this.#pieces.push(piece);
    this.#size += piece.length;
    if (this.#size > MAX_INCOMING) throw new RangeError("a line is too long");
    return bytes.subarray(count);
  }

  #release(): Buffer {
    const pieces = this.#pieces;
    this.#pieces = [];
    this.#size = 0;
    return pieces.length > 1 ? Buffer.concat(pieces) : (pieces[0] ?? NO_BYTES);
  }
}

function parseHeader(line: Buffer): Header {
  const header: unknown = JSON.parse(line.toString());
  if (typeof header !== "object" || header === null) throw new TypeError("a line is no object");
  const { bytes = 0 } = header as Header;
  if (!Number.isInteger(bytes) || bytes < 0 || bytes > MAX_INCOMING) {
    throw new RangeError("a payload has an impossible size");
  }
  return header as Header;
}
