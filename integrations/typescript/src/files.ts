import { resolve } from "node:path";

import { type Extras, type Reply, toBytes } from "./connection.js";
import { refuseUnknown } from "./errors.js";
import type { Abortable } from "./process.js";
import { camelCased, type Fields } from "./results.js";

export interface Entry {
  readonly name: string;
  readonly type: "file" | "directory" | "symlink" | "other";
  readonly size: number;
  readonly mode: number;
  readonly modifiedMs: number;
}

export interface ReadOptions extends Abortable {
  /** A larger file is refused. The default and the most is 64 MiB; `download` has no limit. */
  maxBytes?: number | undefined;
  /** Reads only a part of the file. */
  offset?: number | undefined;
  length?: number | undefined;
}

export interface WriteOptions extends Abortable {
  mode?: number | undefined;
  append?: boolean | undefined;
}

export interface RemoveOptions extends Abortable {
  recursive?: boolean | undefined;
}

type Request = (op: string, fields: object, extras: Extras) => Promise<Reply<Fields>>;

/**
 * A sandbox's files, with the workload's rights. Each operation is journalled. A relative path starts
 * at the policy's working folder. A failure is a `FileError`, with a `code` such as `ENOENT`.
 */
export class Files {
  readonly #request: Request;

  /** @internal */
  constructor(request: Request) {
    this.#request = request;
  }

  async read(path: string, options: ReadOptions = {}): Promise<Uint8Array> {
    return this.#read(path, options);
  }

  async readText(path: string, options: ReadOptions = {}): Promise<string> {
    return (await this.#read(path, options)).toString();
  }

  /** Makes missing parent folders too. */
  async write(path: string, data: string | Uint8Array, options: WriteOptions = {}): Promise<void> {
    const { mode, append, ...rest } = options;
    await this.#do("write", { path, mode, append }, rest, toBytes(data));
  }

  /** Does not follow a symbolic link. */
  async stat(path: string, options: Abortable = {}): Promise<Entry> {
    return camelCased((await this.#do("stat", { path }, options)).result) as Entry;
  }

  /** The folder's entries, sorted by name. */
  async list(path: string, options: Abortable = {}): Promise<Entry[]> {
    const { result } = await this.#do("list", { path }, options);
    return (result["entries"] as Fields[]).map(camelCased) as Entry[];
  }

  /** Makes missing parents too, and accepts a folder that exists. */
  async mkdir(path: string, options: Abortable = {}): Promise<void> {
    await this.#do("mkdir", { path }, options);
  }

  async remove(path: string, { recursive, ...rest }: RemoveOptions = {}): Promise<void> {
    await this.#do("remove", { path, recursive }, rest);
  }

  async rename(path: string, to: string, options: Abortable = {}): Promise<void> {
    await this.#do("rename", { path, to }, options);
  }

  /** Copies a file or a tree of the host into the sandbox, as `cordon cp` does. */
  async upload(hostPath: string, path: string, options: Abortable = {}): Promise<void> {
    await this.#do("copy_in", { host_path: absolute(hostPath), path }, options);
  }

  /** Copies a file or a tree of the sandbox to the host, as `cordon cp` does. */
  async download(path: string, hostPath: string, options: Abortable = {}): Promise<void> {
    await this.#do("copy_out", { path, host_path: absolute(hostPath) }, options);
  }

  async #read(path: string, { maxBytes, offset, length, ...rest }: ReadOptions): Promise<Buffer> {
    return (await this.#do("read", { path, max_bytes: maxBytes, offset, length }, rest)).payload;
  }

  #do(
    op: string,
    fields: object,
    options: Abortable,
    payload?: Uint8Array,
  ): Promise<Reply<Fields>> {
    const { signal, ...rest } = options;
    refuseUnknown(rest);
    return this.#request(op, fields, { signal, payload });
  }
}

// Not normalised: a final "/" or "/." changes what a copy means.
function absolute(hostPath: string): string {
  if (hostPath === "") throw new TypeError("the host's path is empty");
  return hostPath.startsWith("/") ? hostPath : `${resolve()}/${hostPath}`;
}
