import type { Denial, Result } from "./results.js";

/** Every failure that Cordon reports. `code` is one of the protocol's error codes. */
export class CordonError extends Error {
  readonly code: string;

  constructor(code: string, message: string, options?: ErrorOptions) {
    super(message, options);
    this.name = new.target.name;
    this.code = code;
  }
}

/** The policy has errors, or Cordon refuses the options. The message has the diagnostics. */
export class PolicyError extends CordonError {}

/** The sandbox was closed, or ended before the request was done. */
export class SandboxEndedError extends CordonError {}

/** The server could not start, is gone, or speaks another version of the protocol. */
export class ServerError extends CordonError {}

/** A file operation failed. As for Node's own errors, `code` is a name such as `ENOENT`. */
export class FileError extends CordonError {
  /** What the policy refused, if that is the cause. */
  readonly denials: readonly Denial[];

  constructor(code: string, message: string, denials: readonly Denial[] = []) {
    super(code, message);
    this.denials = denials;
  }
}

/** What `Result.check` throws for a command that did not succeed. */
export class CommandError extends CordonError {
  readonly result: Result;

  constructor(result: Result) {
    const lines = [
      `the command ended with status ${result.status} (${result.outcome})`,
      result.message,
      ...result.denials.map((denial) => denial.text),
      result.stderr.trimEnd().slice(-2000),
    ];
    super("command", lines.filter(Boolean).join("\n"));
    this.result = result;
  }
}

/** @internal */
export interface WireError {
  code: string;
  message: string;
  errno?: string;
  report?: { denials: Denial[] };
}

/** @internal */
export function errorFrom({ code, message, errno, report }: WireError): CordonError {
  switch (code) {
    case "policy":
      return new PolicyError(code, message);
    case "sandbox_ended":
      return new SandboxEndedError(code, message);
    case "version":
    case "protocol":
      return new ServerError(code, message);
    case "file":
      return new FileError(errno ?? code, message, report?.denials);
    default:
      return new CordonError(code, message);
  }
}

/**
 * Refuses the options that are left once the known ones are taken out. In JavaScript nothing else
 * would tell the caller that `timeout`, in place of `timeoutMs`, sets no limit.
 * @internal
 */
export function refuseUnknown(rest: Record<string, never>): void {
  const [name] = Object.keys(rest);
  if (name !== undefined) throw new TypeError(`unknown option ${JSON.stringify(name)}`);
}
