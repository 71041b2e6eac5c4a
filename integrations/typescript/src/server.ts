/// <reference lib="esnext.disposable" preserve="true" />
import { Connection } from "./connection.js";
import { serverFlags, type ServerOptions } from "./options.js";
import { type Family, Sandbox, type SandboxOptions } from "./sandbox.js";
import { connectToServer, spawnServer } from "./transport.js";

/** A `cordon serve`, which makes sandboxes under one policy and can keep a pool of them ready. */
export class Server implements AsyncDisposable {
  readonly #family: Family;

  /** Starts a server for a policy file or bundle. It ends when this process does. */
  static async start(policy: string, { program, ...rest }: ServerOptions = {}): Promise<Server> {
    return new Server(await Connection.open(spawnServer(program, serverFlags(policy, rest))));
  }

  /** Connects to a server that was started with `cordon serve --socket`. */
  static async connect(socketPath: string): Promise<Server> {
    return new Server(await Connection.open(connectToServer(socketPath)));
  }

  private constructor(connection: Connection) {
    this.#family = { connection, members: 0, isPrivate: false };
  }

  /** A sandbox that nobody has used, from the pool if one is ready. */
  async sandbox(options: SandboxOptions = {}): Promise<Sandbox> {
    return Sandbox.createIn(this.#family, options);
  }

  /** Ends this client's sandboxes, and the server if this client started it. */
  async close(): Promise<void> {
    await this.#family.connection.close();
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.close();
  }
}
