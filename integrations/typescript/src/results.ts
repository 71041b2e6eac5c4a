// What the server says about a command, a piece of code or a whole run.
import { CommandError } from "./errors.js";

export type Outcome =
  | "exited"
  | "signaled"
  | "policy-kill"
  | "time-limit"
  | "out-of-memory"
  | "output-limit"
  | "file-size-limit"
  | "stopped"
  | "alert"
  | "not-started"
  | "error";

/** Something that the policy refused. Similar refusals share one entry. */
export interface Denial {
  readonly kind: string;
  readonly verdict: string;
  readonly target: string;
  readonly program?: string;
  readonly rule?: string;
  readonly count: number;
  /** A sentence for the model. */
  readonly text: string;
  /** Advice for the policy's owner. */
  readonly fix?: string;
}

/** How a command or a whole run ended. */
export interface Report {
  /** The run's id, for `cordon audit`. */
  readonly run: string;
  readonly status: number;
  readonly outcome: Outcome;
  readonly signal?: number;
  readonly message?: string;
  readonly isolation: string;
  /** The kinds of activity that the run could see. An empty `denials` covers only these. */
  readonly observed: readonly string[];
  readonly acceptedMissing: readonly string[];
  readonly denials: readonly Denial[];
  readonly denialsOmitted: number;
}

/** The output that `maxOutput` and `keep` leave. */
export interface Captured {
  readonly stdout: string;
  readonly stderr: string;
  readonly stdoutBytes: Uint8Array;
  readonly stderrBytes: Uint8Array;
  /** How many bytes were left out. */
  readonly stdoutOmitted: number;
  readonly stderrOmitted: number;
}

export interface Result extends Report, Captured {
  /** Whether the command exited with status 0. */
  readonly ok: boolean;
  /** The call's number in the journal. */
  readonly call: number;
  /** Why the command could not start, such as `ENOENT`. */
  readonly errno?: string;
  /** Whether the sandbox can take no more calls. */
  readonly sandboxEnded: boolean;
  /** Returns this result if it is `ok`, and otherwise throws a `CommandError`. */
  check(): Result;
}

export interface CodeError {
  readonly name: string;
  readonly message: string;
  readonly traceback: string;
}

export interface CodeResult extends Captured {
  /** Whether the code ran to its end. */
  readonly ok: boolean;
  /** The `repr` of the last statement, if that is an expression whose value is not `None`. */
  readonly value?: string;
  readonly error?: CodeError;
  readonly timedOut: boolean;
  /** Whether an interpreter has ended since the last result, so that earlier variables are gone. */
  readonly stateLost: boolean;
  readonly call: number;
  readonly denials: readonly Denial[];
  readonly denialsOmitted: number;
}

/** @internal */
export type Fields = Record<string, unknown>;

/**
 * Gives an object of the protocol the names of this package. Nested objects keep theirs.
 * @internal
 */
export function camelCased(fields: Fields): unknown {
  const renamed: Fields = {};
  for (const [name, value] of Object.entries(fields)) {
    renamed[name.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase())] = value;
  }
  return renamed;
}

/** @internal */
export function resultFrom(fields: Fields, output: Captured): Result {
  const report = camelCased(fields) as Report;
  const ok = report.status === 0 && report.outcome === "exited";
  const result = { sandboxEnded: false, ...report, ...output, ok } as Result;
  // Not enumerable, so that a result is plain data to `structuredClone` and `console.log`.
  return Object.defineProperty(result, "check", {
    value(): Result {
      if (!ok) throw new CommandError(result);
      return result;
    },
  });
}

/** @internal */
export function codeResultFrom(fields: Fields, output: Captured): CodeResult {
  const told = camelCased(fields) as Partial<CodeResult>;
  const ok = told.error === undefined && told.timedOut !== true;
  return { timedOut: false, stateLost: false, ...told, ...output, ok } as CodeResult;
}
