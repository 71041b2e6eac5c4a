// Passes the questions of a policy's `ask` rules to a callback.
import type { Connection } from "./connection.js";
import type { Header } from "./frames.js";
import { camelCased, type Fields } from "./results.js";

/** An action that waits for an answer. The workload chose much of its text. */
export interface Question {
  readonly id: string;
  readonly run: string;
  /** The kind of action, such as `connect`. */
  readonly subject: string;
  readonly target: string;
  readonly rule: string;
  readonly method?: string;
  readonly path?: string;
  readonly repository?: string;
  readonly refs?: readonly string[];
  readonly tool?: string;
  readonly arguments?: string;
  readonly program?: string;
  readonly pid?: number;
  readonly secondsLeft: number;
  /** The whole question in one line that is safe to print. */
  readonly text: string;
}

/** `"run"` allows the action for the rest of the run. `true` means `"once"`, and `false` `"no"`. */
export type Answer = "once" | "run" | "no" | boolean;

/** If it throws, or returns something else, the answer is `"no"` and Node prints a warning. */
export type Approver = (question: Question) => Answer | Promise<Answer>;

async function decide(approver: Approver, question: Question): Promise<string> {
  try {
    const answer: unknown = await approver(question);
    if (typeof answer === "boolean") return answer ? "once" : "no";
    if (answer === "once" || answer === "run" || answer === "no") return answer;
    throw new TypeError(`it returned ${String(answer)}, not "once", "run", "no" or a boolean`);
  } catch (error) {
    process.emitWarning(`onApproval failed, so the answer is no: ${String(error)}`);
    return "no";
  }
}

/** @internal */
export async function answerQuestion(to: Connection, event: Header, by: Approver): Promise<void> {
  const asked = camelCased({ ...(event["question"] as Fields), text: event["text"] }) as Question;
  const answer = await decide(by, asked);
  to.notify("answer", { sandbox: event.sandbox, question: asked.id, answer });
}
