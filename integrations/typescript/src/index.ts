// A client of `cordon serve`. The manual is docs/guides/typescript-package.md.
export type { Answer, Approver, Question } from "./approvals.js";
export type { CodeOptions, Command, RunOptions, StartOptions } from "./calls.js";
export {
  CommandError,
  CordonError,
  FileError,
  PolicyError,
  SandboxEndedError,
  ServerError,
} from "./errors.js";
export type {
  Copied,
  CopyOptions,
  EditOptions,
  Entry,
  Files,
  ReadOptions,
  RemoveOptions,
  StatOptions,
  WriteOptions,
} from "./files.js";
export type { PolicyOptions, ServerOptions } from "./options.js";
export type { Abortable, Output, Process, Signal } from "./process.js";
export type { CodeError, CodeResult, Denial, Outcome, Report, Result } from "./results.js";
export { Sandbox, type SandboxOptions } from "./sandbox.js";
export { Server } from "./server.js";
