/// <reference lib="esnext.disposable" preserve="true" />
import { answerQuestion, type Approver } from "./approvals.js";
import { type CodeOptions, type Command, runCode, runCommand, startCommand } from "./calls.js";
import type { RunOptions, StartOptions } from "./calls.js";
import { Connection, type Extras, type Reply } from "./connection.js";
import { refuseUnknown, SandboxEndedError } from "./errors.js";
import { Files } from "./files.js";
import { type PolicyOptions, serverFlags, type Strings } from "./options.js";
import type { Abortable, Process, Signal } from "./process.js";
import { camelCased, type CodeResult, type Fields, type Report, type Result } from "./results.js";
import { spawnServer } from "./transport.js";

export interface SandboxOptions {
  /** Starts with the files of the snapshot that has this id. */
  snapshot?: string | undefined;
  /** Tags the run, for later queries. */
  labels?: Strings | undefined;
  /** Answers the policy's `ask` rules. */
  onApproval?: Approver | undefined;
  /** Closes the sandbox, whenever it is aborted. */
  signal?: AbortSignal | undefined;
}

interface Described {
  sandbox: number;
  run: string;
  workdir: string;
  host_writes: string[];
  ports: { port: number; host_port: number }[];
}

/**
 * What the sandboxes of one connection share.
 * @internal
 */
export interface Family {
  readonly connection: Connection;
  /** The sandboxes that are open, and the forks that are being made. */
  members: number;
  /** A private server ends with its last sandbox. */
  readonly isPrivate: boolean;
}

async function leave(family: Family): Promise<void> {
  if (--family.members === 0 && family.isPrivate) await family.connection.close();
}

/** One confined place that keeps its files and processes from call to call. */
export class Sandbox implements AsyncDisposable {
  readonly files = new Files((op, fields, extras) => this.#request(op, fields, extras));

  readonly #family: Family;
  readonly #onApproval: Approver | undefined;
  readonly #lifetime: AbortSignal | undefined;
  readonly #onAbort = (): void => void this.close().catch(() => undefined);
  #described: Described;
  #report: Report | undefined;
  #closing: Promise<Report> | undefined;

  /** Starts a sandbox under a policy file or bundle, with a server of its own. */
  static async create(
    policy: string,
    options: PolicyOptions & SandboxOptions = {},
  ): Promise<Sandbox> {
    const { snapshot, onApproval, signal, program, ...rest } = options;
    signal?.throwIfAborted();
    const connection = await Connection.open(spawnServer(program, serverFlags(policy, rest)));
    const family = { connection, members: 1, isPrivate: true };
    try {
      return await Sandbox.createIn(family, { snapshot, onApproval, signal });
    } finally {
      await leave(family);
    }
  }

  /** @internal */
  static async createIn(family: Family, options: SandboxOptions): Promise<Sandbox> {
    const { snapshot, labels, onApproval, signal, ...rest } = options;
    refuseUnknown(rest);
    signal?.throwIfAborted();
    const fields = { snapshot, labels, approvals: onApproval !== undefined };
    const { result } = await family.connection.request<Described>("create", fields);
    const sandbox = new Sandbox(family, result, options);
    await closeIfAborted([sandbox], signal);
    return sandbox;
  }

  private constructor(family: Family, described: Described, options: SandboxOptions) {
    this.#family = family;
    this.#described = described;
    this.#onApproval = options.onApproval;
    this.#lifetime = options.signal;
    family.members++;
    family.connection.listeners.set(described.sandbox, (event) => {
      if (event.event === "ended") this.#report = camelCased(event["report"] as Fields) as Report;
      if (event.event === "approval" && this.#onApproval) {
        void answerQuestion(family.connection, event, this.#onApproval);
      }
    });
    this.#lifetime?.addEventListener("abort", this.#onAbort);
  }

  /** The run's id, for `cordon audit`. A rollback changes it. */
  get id(): string {
    return this.#described.run;
  }

  /** The folder in which commands and relative paths start. */
  get workdir(): string {
    return this.#described.workdir;
  }

  /** The paths inside whose changes last on the host. No snapshot or rollback covers them. */
  get hostWrites(): readonly string[] {
    return this.#described.host_writes;
  }

  /** For each port that the policy publishes, its port on the host's `127.0.0.1`. */
  get ports(): Readonly<Record<number, number>> {
    return Object.fromEntries(this.#described.ports.map((each) => [each.port, each.host_port]));
  }

  get running(): boolean {
    return !this.#report && !this.#closing && this.#family.connection.failure === undefined;
  }

  /** The whole run's report, once the sandbox has been closed or has ended by itself. */
  get report(): Report | undefined {
    return this.#report;
  }

  /** Runs a command to its end. A failure or a time limit is a result, not an exception. */
  async run(command: Command, options: RunOptions = {}): Promise<Result> {
    return runCommand(this.#family.connection, this.#number(), command, options);
  }

  /** Starts a command, to talk to it or to leave it running. */
  async start(command: Command, options: StartOptions = {}): Promise<Process> {
    return startCommand(this.#family.connection, this.#number(), command, options);
  }

  /** Runs Python in an interpreter that keeps its variables from one call to the next. */
  async runCode(code: string, options: CodeOptions = {}): Promise<CodeResult> {
    return runCode(this.#family.connection, this.#number(), code, options);
  }

  /** Sends a signal to a call, such as one that `run` left in the background. */
  async signal(call: number, signal: Signal = "SIGTERM"): Promise<void> {
    await this.#request("signal", { call, signal });
  }

  /** Saves the files, and returns the snapshot's id. Without `keep`, it ends with the server. */
  async snapshot({ keep, ...rest }: { keep?: boolean | undefined } = {}): Promise<string> {
    refuseUnknown(rest);
    return (await this.#request<{ snapshot: string }>("snapshot", { keep })).result.snapshot;
  }

  async removeSnapshot(snapshot: string): Promise<void> {
    await this.#family.connection.request("remove_snapshot", { snapshot });
  }

  /** Ends all processes and restores the files. The sandbox goes on as a new run. */
  async rollback(snapshot: string): Promise<void> {
    this.#described = (await this.#request<Described>("rollback", { snapshot })).result;
    this.#report = undefined;
  }

  /** New sandboxes with this one's files, or a snapshot's. They inherit `onApproval`. */
  async fork(count = 1, options: SandboxOptions = {}): Promise<Sandbox[]> {
    const { snapshot, labels, onApproval = this.#onApproval, signal, ...rest } = options;
    refuseUnknown(rest);
    signal?.throwIfAborted();
    const sandbox = this.#number();
    const source = snapshot === undefined ? { sandbox } : { snapshot };
    const fields = { ...source, count, labels, approvals: onApproval !== undefined };
    const family = this.#family;
    family.members++;
    try {
      const { result } = await family.connection.request<{ sandboxes: Described[] }>(
        "fork",
        fields,
      );
      const forks = result.sandboxes.map(
        (each) => new Sandbox(family, each, { onApproval, signal }),
      );
      await closeIfAborted(forks, signal);
      return forks;
    } finally {
      await leave(family);
    }
  }

  /** Ends the sandbox, and returns the whole run's report once its record is signed. */
  close(): Promise<Report> {
    this.#closing ??= this.#stop();
    return this.#closing;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    // A sandbox ends with its connection.
    if (this.#family.connection.failure === undefined) await this.close();
  }

  async #stop(): Promise<Report> {
    const { sandbox } = this.#described;
    this.#lifetime?.removeEventListener("abort", this.#onAbort);
    try {
      const { result } = await this.#family.connection.request<Fields>("stop", { sandbox });
      this.#report = camelCased(result) as Report;
      return this.#report;
    } finally {
      this.#family.connection.listeners.delete(sandbox);
      await leave(this.#family);
    }
  }

  #number(): number {
    if (this.#closing) throw new SandboxEndedError("sandbox_ended", "the sandbox was closed");
    return this.#described.sandbox;
  }

  #request<T = Fields>(op: string, fields: object, extras?: Extras): Promise<Reply<T>> {
    return this.#family.connection.request(op, { sandbox: this.#number(), ...fields }, extras);
  }
}

async function closeIfAborted(sandboxes: Sandbox[], signal: Abortable["signal"]): Promise<void> {
  if (!signal?.aborted) return;
  await Promise.all(sandboxes.map((sandbox) => sandbox.close()));
  signal.throwIfAborted();
}
