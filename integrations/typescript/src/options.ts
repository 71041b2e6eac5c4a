// What a caller can choose about a server, and the flags of `cordon serve` that say so.
import { refuseUnknown } from "./errors.js";

export type Strings = Readonly<Record<string, string>>;

/** Each option but `program` is a flag of `cordon serve`. */
export interface PolicyOptions {
  /** Which policy, where the file has several. */
  name?: string | undefined;
  /** The values of the policy's params. */
  params?: Readonly<Record<string, string | number>> | undefined;
  /** Raises the policy's isolation level. */
  isolation?: "namespace" | "gvisor" | "microvm" | undefined;
  /** Tags each run, for later queries. */
  labels?: Strings | undefined;
  /** Files of public keys. Only a bundle that one of them signed may run. */
  trust?: readonly string[] | undefined;
  /** Features to go on without. The record names them. */
  acceptMissing?: readonly string[] | undefined;
  /** The file of the operator's bindings. */
  config?: string | undefined;
  /** Where each secret comes from: `env:VARIABLE`, `file:PATH` or `command:SHELL`. */
  secrets?: Strings | undefined;
  /** Where each sink's alerts go: `stderr`, `syslog`, `command:SHELL` or a URL. */
  sinks?: Strings | undefined;
  /** How long a question waits for its answer before it is denied. */
  approvalTimeoutMs?: number | undefined;
  /** The run whose changes the overlays start with. */
  continues?: string | undefined;
  /** The `cordon` to start. By default `$CORDON_PROGRAM`, the package's own, or the one on PATH. */
  program?: string | undefined;
}

export interface ServerOptions extends PolicyOptions {
  /** How many unused sandboxes the server keeps ready. */
  pool?: number | undefined;
  /** The most sandboxes that may exist at one time. */
  maxSandboxes?: number | undefined;
}

function pairs(option: string, values: PolicyOptions["params"] = {}): string[] {
  return Object.entries(values).map(([key, value]) => {
    if (key.includes("=") || !["string", "number"].includes(typeof value)) {
      throw new TypeError(
        `${option} needs a name without "=" and a value, at ${JSON.stringify(key)}`,
      );
    }
    return `${key}=${value}`;
  });
}

/** @internal */
export function serverFlags(policy: string, options: Omit<ServerOptions, "program">): string[] {
  const { name, params, isolation, labels, trust, acceptMissing, config, ...others } = options;
  const { secrets, sinks, approvalTimeoutMs, continues, pool, maxSandboxes, ...rest } = others;
  refuseUnknown(rest);
  const flags = {
    policy,
    name,
    set: pairs("params", params),
    isolation,
    label: pairs("labels", labels),
    trust,
    "accept-missing": acceptMissing,
    config,
    secret: pairs("secrets", secrets),
    sink: pairs("sinks", sinks),
    "approval-timeout":
      approvalTimeoutMs === undefined ? undefined : `${Math.ceil(approvalTimeoutMs)}ms`,
    continue: continues,
    pool,
    "max-sandboxes": maxSandboxes,
  };
  return Object.entries(flags).flatMap(([flag, values]) =>
    [values ?? []].flat().map((value) => {
      // Such a flag would take the next one for its value.
      if (value === "") throw new TypeError(`the value for --${flag} is empty`);
      return `--${flag}=${value}`;
    }),
  );
}
