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
  /** The text of a symbolic link. */
  readonly link?: string;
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

export interface EditOptions extends Abortable {
  /** Replaces each occurrence. Otherwise the text must occur exactly once. */
  all?: boolean | undefined;
}

export interface StatOptions extends Abortable {
  followLink?: boolean | undefined;
}

export interface CopyOptions extends StatOptions {
  /** The most that all files together may hold. */
  maxBytes?: number | undefined;
  /** The host's path is a tar file. */
  archive?: boolean | undefined;
}

export interface Copied {
  readonly files: number;
  readonly size: number;
  /** What was left out, such as sockets. */
  readonly notes: readonly string[];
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

  /** Replaces text in a file, and returns how often it occurred. */
  async edit(
    path: string,
    oldText: string,
    newText: string,
    { all, ...rest }: EditOptions = {},
  ): Promise<number> {
    const fields = { path, old_text: oldText, new_text: newText, all };
    return (await this.#do("edit", fields, rest)).result["matches"] as number;
  }

  async stat(path: string, { followLink, ...rest }: StatOptions = {}): Promise<Entry> {
    const { result } = await this.#do("stat", { path, follow_link: followLink }, rest);
    return camelCased(result) as Entry;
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

  /** Makes `path` a copy of a file or a tree of the host. */
  async upload(hostPath: string, path: string, options: CopyOptions = {}): Promise<Copied> {
    return this.#copy("copy_in", path, hostPath, options);
  }

  /** Makes `hostPath` a copy of a file or a tree of the sandbox. */
  async download(path: string, hostPath: string, options: CopyOptions = {}): Promise<Copied> {
    return this.#copy("copy_out", path, hostPath, options);
  }

  async #copy(op: string, path: string, hostPath: string, options: CopyOptions): Promise<Copied> {
    const { followLink, maxBytes, archive, ...rest } = options;
    const chosen = { follow_link: followLink, max_bytes: maxBytes, archive };
    const { result } = await this.#do(op, { path, host_path: absolute(hostPath), ...chosen }, rest);
    return camelCased(result) as Copied;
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

// Not normalised, because a `..` after a symbolic link is for the kernel to resolve.
function absolute(hostPath: string): string {
  if (hostPath === "") throw new TypeError("the host's path is empty");
  return hostPath.startsWith("/") ? hostPath : `${resolve()}/${hostPath}`;
}
