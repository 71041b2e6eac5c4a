import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { CommandError, type Process, type RunOptions, Sandbox } from "../src/index.js";
import { events, gone, marker, policy, running } from "./site.js";

const box = await Sandbox.create(policy());
after(() => box.close());

async function readUntil(process: Process, wanted: RegExp): Promise<void> {
  for (let text = ""; !wanted.test(text);) {
    text += ((await process.read()) ?? assert.fail(`no ${String(wanted)} in ${text}`)).text;
  }
}

test("a result has the status and both streams", async () => {
  const result = await box.run("cat; echo $WORD $PWD >&2; exit 3", {
    input: "héllo",
    cwd: "/usr",
    env: { WORD: "a=$b" },
  });
  const { status, outcome, ok, stdout, stderr, run } = result;
  assert.deepEqual(
    { status, outcome, ok, stdout, stderr, run },
    {
      status: 3,
      outcome: "exited",
      ok: false,
      stdout: "héllo",
      stderr: "a=$b /usr\n",
      run: box.id,
    },
  );
  assert.throws(() => result.check(), CommandError);
  assert.equal(structuredClone(result).status, 3);
  assert.equal((await box.run(["echo", "$HOME; *"])).check().stdout, "$HOME; *\n");
  assert.equal(
    (await box.run("echo a; echo b >&2; echo c", { joinOutput: true })).stdout,
    "a\nb\nc\n",
  );
});

test("a time limit and a missing command are results", async () => {
  const late = await box.run(["sleep", "100"], { timeoutMs: 50.5 });
  assert.deepEqual([late.status, late.outcome], [124, "time-limit"]);
  assert.equal((await box.run(["no-such-command"])).status, 127);
  assert.equal((await (await box.start(["no-such-command"])).wait()).outcome, "not-started");
});

test("calls run side by side, and each has its own denials and labels", async () => {
  await box.run(["mkfifo", "meet"]);
  const [reader, writer] = await Promise.all([
    box.run("cat meet; touch /usr/reader", { labels: { role: "reader" } }),
    box.run("echo met > meet; touch /usr/writer"),
  ]);
  assert.equal(reader.stdout, "met\n");
  const targets = [reader, writer].map(({ denials }) => denials.map(({ target }) => target));
  assert.deepEqual(targets, [["/usr/reader"], ["/usr/writer"]]);
  assert.throws(() => reader.check(), /tried to write \/usr\/reader/);
  const denied = events(box.id, "--call", "role=reader", "--verdict", "deny");
  assert.deepEqual(
    denied.map((event) => event["target"]),
    ["/usr/reader"],
  );
});

test("large binary input and output come through whole, streamed or not", async () => {
  const input = randomBytes(20 << 20);
  for (const onStdout of [undefined, () => undefined]) {
    const result = await box.run(["cat"], { input, maxOutput: input.length, onStdout });
    assert.ok(input.equals(result.stdoutBytes));
  }
  assert.equal((await box.run(["head", "-c", "1"], { input })).stdoutBytes.length, 1);
});

test("the client keeps the same part of long output as the server does", async () => {
  for (const keep of ["start", "end", "ends"] as const) {
    for (const maxOutput of [0, 7, 100_000]) {
      const plain = await box.run(["seq", "100000"], { maxOutput, keep });
      const streamed = await box.run(["seq", "100000"], { maxOutput, keep, onStdout: () => 0 });
      assert.equal(plain.stdoutOmitted, 588_895 - maxOutput);
      assert.deepEqual(
        [streamed.stdout, streamed.stdoutOmitted],
        [plain.stdout, plain.stdoutOmitted],
      );
    }
  }
});

test("text streams while the command runs, and no character is cut", async () => {
  const heard: string[] = [];
  const result = await box.run(
    String.raw`printf 'a\303'; until [ -e go ]; do sleep 0.01; done
    printf '\251\303'`,
    {
      async onStdout(text) {
        heard.push(text);
        await box.files.write("go", "");
      },
    },
  );
  assert.deepEqual(heard, ["a", "é", "\ufffd"]);
  assert.equal(result.stdout, "aé\ufffd");
});

test("an abort, a failing callback and disposal each end the command", async () => {
  const word = marker();
  const controller = new AbortController();
  const call = box.run(`sleep ${word} & wait`, { signal: controller.signal });
  await running(word);
  controller.abort(new Error("enough"));
  await assert.rejects(call, /enough/);
  await gone(word);
  await assert.rejects(box.run("touch never", { signal: controller.signal }), /enough/);
  await assert.rejects(box.files.stat("never"), { code: "ENOENT" });

  const onStdout = () => assert.fail("the callback failed");
  await assert.rejects(box.run(`echo; exec sleep ${word}`, { onStdout }), /the callback failed/);
  await gone(word);
  {
    await using process = await box.start(`sleep ${word} & wait`);
    await running(word);
    await assert.rejects(process.read({ signal: AbortSignal.timeout(1) }), {
      name: "TimeoutError",
    });
  }
  await gone(word);
});

test("a process takes input and signals, and its result has the unread output", async () => {
  await using cat = await box.start(["cat"]);
  await cat.write("one");
  assert.equal((await cat.read())?.text, "one");
  const large = "x".repeat(3 << 20);
  const [result] = await Promise.all([
    cat.wait(),
    cat.write(large),
    cat.write("y"),
    cat.closeInput(),
  ]);
  assert.ok(result.stdout === `${large}y`);
  assert.equal(result.call, cat.call);
  await cat.write("too late");
  await cat.kill();

  const trapping = await box.start(
    "trap 'echo caught >&2; exit 7' TERM; echo set; sleep 100 & wait",
  );
  await readUntil(trapping, /set/);
  await trapping.signal("SIGTERM");
  const pieces = [];
  for await (const { stream, text } of trapping) pieces.push([stream, text]);
  assert.deepEqual(pieces, [["stderr", "caught\n"]]);
  assert.equal((await trapping.wait()).status, 7);
});

test("a command whose output is not read waits, and delays no other", async () => {
  await using flood = await box.start("head -c 30M /dev/zero; touch flooded", { maxOutput: 10 });
  await sleep(200);
  assert.equal((await box.run("test -e flooded")).status, 1);
  assert.equal((await flood.wait()).stdoutOmitted, (30 << 20) - 10);
  assert.equal((await box.run("test -e flooded")).status, 0);
});

test("a terminal has its size, follows a resize and turns Ctrl-C into a signal", async () => {
  await using shell = await box.start("stty size; read -r line; stty size; exec sleep 100", {
    tty: { rows: 30, columns: 100 },
  });
  await readUntil(shell, /30 100\r\n/);
  await shell.resize(40, 120);
  await shell.write("\n");
  await readUntil(shell, /40 120\r\n/);
  await shell.write("\x03");
  assert.equal((await shell.wait()).signal, 2);
});

test("a background command outlives its call, until it is signalled", async () => {
  const word = marker();
  const { call } = await box.run(["sleep", word], { background: true });
  await running(word);
  await box.signal(call);
  await gone(word);
});

test("code keeps its variables through errors, a time limit and an abort", async () => {
  let heard = "";
  const first = await box.runCode("x = 6\nprint('set')\nx * 7", {
    onStdout: (text) => (heard += text),
  });
  assert.deepEqual([first.ok, first.value, first.stdout, heard], [true, "42", "set\n", "set\n"]);
  const refused = await box.runCode("open('/usr/new', 'w')");
  assert.deepEqual([refused.ok, refused.error?.name], [false, "OSError"]);
  assert.equal(refused.denials[0]?.target, "/usr/new");
  const late = await box.runCode("import time; time.sleep(100)", { timeoutMs: 200 });
  assert.deepEqual([late.ok, late.timedOut, late.stateLost], [false, true, false]);
  const controller = new AbortController();
  const onStdout = controller.abort.bind(controller);
  const options = { signal: controller.signal, onStdout };
  await assert.rejects(box.runCode("print(flush=True); time.sleep(100)", options));
  assert.equal((await box.runCode("x")).value, "6");
  assert.equal((await box.runCode("x", { reset: true })).error?.name, "NameError");
});

test("bad arguments are refused by name, and the sandbox goes on", async () => {
  await assert.rejects(box.run("true", { timeout: 5 } as RunOptions), /unknown option "timeout"/);
  await assert.rejects(box.run("true", { timeoutMs: NaN }), /timeout_ms must be a finite number/);
  await assert.rejects(box.run("true", { timeoutMs: -1 }), { code: "bad_request" });
  await assert.rejects(box.run("true", { maxOutput: -1 }), /maxOutput/);
  await assert.rejects(box.run("true", { input: 5 as never }), /string or a Uint8Array/);
  await assert.rejects(box.run([]), { code: "bad_request" });
  await assert.rejects(box.run("echo \0"), { code: "bad_request" });
  await assert.rejects(box.run("echo 😀".slice(0, -1)), /half of a surrogate pair/);
  await assert.rejects(box.run(["echo", "x".repeat(9 << 20)]), { code: "limit" });
  assert.equal((await box.run("echo 😀")).stdout, "😀\n");
});
