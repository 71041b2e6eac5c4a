// The three ways to run something in a sandbox: to its end, as a live process, and as Python code.
import { type Connection, toBytes } from "./connection.js";
import { refuseUnknown } from "./errors.js";
import type { Strings } from "./options.js";
import { type Call, capturedIn, DEFAULT_MAX_OUTPUT, OutputStream } from "./output.js";
import { type Abortable, type Output, Process } from "./process.js";
import { type Captured, type CodeResult, codeResultFrom, type Fields } from "./results.js";
import { type Result, resultFrom } from "./results.js";

/** A list of arguments, or a string for `sh -c`. */
export type Command = string | readonly string[];

interface Limits extends Abortable {
  /** When this passes, a command is killed, and code is interrupted. */
  timeoutMs?: number | undefined;
  /** How many bytes of each stream the result keeps. The default is 16 MiB. */
  maxOutput?: number | undefined;
  /** Which bytes those are. The default, `"ends"`, is half from the start and half from the end. */
  keep?: "start" | "end" | "ends" | undefined;
}

interface CommandOptions extends Limits {
  cwd?: string | undefined;
  /** Variables to add to the policy's. */
  env?: Strings | undefined;
  /** Tags the call, for later queries. */
  labels?: Strings | undefined;
  /** Sends standard error to standard output, in the order written. */
  joinOutput?: boolean | undefined;
}

/** Callbacks for text as it comes. One that returns a promise is awaited; one that throws cancels. */
interface Listeners {
  onStdout?: ((text: string) => unknown) | undefined;
  onStderr?: ((text: string) => unknown) | undefined;
}

export interface RunOptions extends CommandOptions, Listeners {
  /** Standard input. */
  input?: string | Uint8Array | undefined;
  /** Returns once the command has started, and leaves it running with its output discarded. */
  background?: boolean | undefined;
}

export interface StartOptions extends CommandOptions {
  /** Gives the command a terminal, which by default has 24 rows and 80 columns. */
  tty?: boolean | { rows: number; columns: number } | undefined;
}

export interface CodeOptions extends Limits, Listeners {
  /** The interpreter's command, if this call starts it. The default is `python3`. */
  python?: string | undefined;
  /** Starts a new interpreter first. */
  reset?: boolean | undefined;
}

function limitedCall(fields: object, limits: Limits): Call {
  const { timeoutMs, maxOutput = DEFAULT_MAX_OUTPUT, keep = "ends", signal, ...rest } = limits;
  refuseUnknown(rest);
  if (!Number.isSafeInteger(maxOutput) || maxOutput < 0) {
    throw new TypeError(`maxOutput must be a whole number of bytes, not ${maxOutput}`);
  }
  if (!["start", "end", "ends"].includes(keep)) {
    throw new TypeError(`keep must be "start", "end" or "ends", not ${JSON.stringify(keep)}`);
  }
  return {
    fields: { ...fields, timeout_ms: timeoutMs && Math.ceil(timeoutMs) },
    retention: { max_output: maxOutput, keep },
    signal,
  };
}

// What a command leaves running survives its normal end, with or without a time limit.
function commandCall(fields: object, options: CommandOptions): Call {
  const { cwd, env, labels, joinOutput, ...rest } = options;
  const chosen = { cwd, env, labels, join_output: joinOutput, keep_processes: true };
  return limitedCall({ ...fields, ...chosen }, rest);
}

// Without a listener, the server keeps the output, and the whole call is one request and one reply.
async function complete(
  connection: Connection,
  op: string,
  call: Call,
  { onStdout, onStderr }: Listeners,
): Promise<[Fields, Captured]> {
  if (!onStdout && !onStderr) {
    const reply = await connection.request<Fields>(op, { ...call.fields, ...call.retention }, call);
    return [reply.result, capturedIn(reply)];
  }
  const output = new OutputStream(connection, op, call);
  const listeners = { stdout: onStdout, stderr: onStderr };
  const tell = ({ stream, text }: Output): unknown => text && listeners[stream]?.(text);
  try {
    const captured = await output.collect(tell);
    return [(await output.reply).result, captured];
  } finally {
    await output.cancel();
  }
}

/** @internal */
export async function runCommand(
  connection: Connection,
  sandbox: number,
  command: Command,
  { input = "", background, onStdout, onStderr, ...rest }: RunOptions,
): Promise<Result> {
  const call = { ...commandCall({ sandbox, command, background }, rest), payload: toBytes(input) };
  return resultFrom(...(await complete(connection, "run", call, { onStdout, onStderr })));
}

/** @internal */
export async function startCommand(
  connection: Connection,
  sandbox: number,
  command: Command,
  { tty = false, ...rest }: StartOptions,
): Promise<Process> {
  const terminal = tty === true ? { rows: 24, columns: 80 } : tty || undefined;
  const call = commandCall({ sandbox, command, tty: terminal, more_input: true }, rest);
  const output = new OutputStream(connection, "run", call);
  return new Process(connection, output, await output.started);
}

/** @internal */
export async function runCode(
  connection: Connection,
  sandbox: number,
  code: string,
  { python, reset, onStdout, onStderr, ...rest }: CodeOptions,
): Promise<CodeResult> {
  const call = limitedCall({ sandbox, code, python, reset }, rest);
  return codeResultFrom(...(await complete(connection, "run_code", call, { onStdout, onStderr })));
}
