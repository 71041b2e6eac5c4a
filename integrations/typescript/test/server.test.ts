import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { test } from "node:test";

import { type Answer, PolicyError, type Question, Sandbox, Server } from "../src/index.js";
import { SandboxEndedError, ServerError } from "../src/index.js";
import { checkout, cordon, entry, gone, marker, policy, processesWith, program } from "./site.js";
import { running, until } from "./site.js";

function isSigned(run: string): boolean {
  try {
    cordon("audit", "verify", run); // It fails for a run that has no record yet.
    return true;
  } catch {
    return false;
  }
}

test("params and labels stay text, and closing returns the report of a signed run", async () => {
  const odd = `a "b" \${c}, --pool=9 [d]`;
  const path = policy(`env { set WORD = "\${word}" }`, "param word");
  const box = await Sandbox.create(path, { params: { word: odd }, labels: { job: odd } });
  assert.equal((await box.run(`printf %s "$WORD"; touch /usr/x`)).stdout, odd);
  const report = await box.close();
  assert.deepEqual([report.run, report.denials[0]?.target, box.running], [box.id, "/usr/x", false]);
  assert.equal(await box.close(), report);
  await assert.rejects(box.run("true"), SandboxEndedError);
  assert.match(cordon("audit", "runs", "--label", `job=${odd}`), new RegExp(box.id.slice(0, 8)));
  assert.ok(isSigned(box.id));
  assert.deepEqual(processesWith(`--policy=${path}`), []);
});

test("what stops a start is named", async () => {
  await assert.rejects(Sandbox.create(policy("syscalls { allow opnat }")), (error) => {
    return error instanceof PolicyError && error.message.includes("unknown syscall 'opnat'");
  });
  await assert.rejects(Sandbox.create("absent.cordon"), /absent\.cordon/);
  const unmounted = policy(`mounts { read "absent" at "/a" }`);
  await assert.rejects(Sandbox.create(unmounted), /absent/);
  assert.deepEqual(processesWith(`--policy=${unmounted}`), []);
  await assert.rejects(Sandbox.create(policy(), { program: "./absent" }), /cannot start.*ENOENT/);
  await assert.rejects(Sandbox.create(policy(), { program: "/bin/echo" }), { code: "protocol" });
  await assert.rejects(Sandbox.create(policy(), { isolation: "none" as never }), /--isolation/);
  await assert.rejects(Sandbox.create(policy(), { pool: 1, set: {} } as never), /unknown option/);
  await assert.rejects(Server.connect("absent.sock"), ServerError);
});

test("a pool hands out sandboxes that share nothing, and closes them with the server", async () => {
  const server = await Server.start(policy(), { pool: 2, maxSandboxes: 5 });
  const boxes = await Promise.all(Array.from({ length: 5 }, () => server.sandbox()));
  await assert.rejects(server.sandbox(), { code: "limit" });
  for (const box of boxes) assert.equal((await box.run("ls; touch used")).stdout, "");
  assert.equal(new Set(boxes.map((box) => box.id)).size, 5);
  const waiting = assert.rejects(boxes[0]?.run("sleep 100") ?? assert.fail());
  await server.close();
  await waiting;
  for (const box of boxes) assert.ok(!box.running && isSigned(box.id));
  await boxes[0]?.[Symbol.asyncDispose]();
});

test("a sandbox ends with its signal, or at the policy's limit", async () => {
  await using server = await Server.start(policy());
  const controller = new AbortController();
  const box = await server.sandbox({ signal: controller.signal });
  const unborn = server.sandbox({ signal: controller.signal });
  controller.abort(new Error("enough"));
  await assert.rejects(unborn, /enough/);
  await until("it has ended", () => box.report !== undefined);

  await using brief = await Sandbox.create(policy("resources { time 300ms }"));
  await until("it has ended", () => !brief.running);
  assert.equal(brief.report?.outcome, "time-limit");
  await assert.rejects(brief.run("true"), SandboxEndedError);
});

test("clients of a socket are apart, and one's end leaves the server running", async (t) => {
  const listener = spawn(program, ["serve", "-p", policy(), "--socket", "serve.sock"]);
  t.after(() => listener.kill());
  await once(listener.stdout, "data");
  const first = await Server.connect("serve.sock");
  await using second = await Server.connect("serve.sock");
  const [one, two] = await Promise.all([first.sandbox(), second.sandbox()]);
  await assert.rejects(one.files.download("/tmp", "out"), { code: "forbidden" });
  await first.close();
  assert.ok(isSigned(one.id));
  assert.equal((await two.run("echo alive")).stdout, "alive\n");
});

for (const how of ["is killed", "forgets to close"]) {
  test(`a client that ${how} leaves no sandbox, and the record is signed`, async () => {
    const [path, word] = [policy(), marker()];
    const script = `import { Server } from ${JSON.stringify(entry)};
      const box = await (await Server.start("${path}", { pool: 2 })).sandbox();
      await box.run(["sleep", "${word}"], { background: true });
      console.log(box.id);
      process.stdin.resume();`;
    const client = spawn(process.execPath, ["--input-type=module", "--eval", script]);
    const [run] = (await once(client.stdout, "data")) as [Buffer];
    await running(word);
    if (how === "is killed") client.kill("SIGKILL");
    else client.stdin.end();
    await once(client, "exit");
    await gone(word);
    await gone(`--policy=${path}`);
    await until("the record is signed", () => isSigned(run.toString().trim()));
  });
}

test("calls fail with the cause when the server is killed", async () => {
  const [path, word] = [policy(), marker()];
  await using server = await Server.start(path);
  const [pid] = processesWith(`--policy=${path}`).filter((each) => {
    return readFileSync(`/proc/${each}/status`, "utf8").includes(`\nPPid:\t${process.pid}\n`);
  });
  await using box = await server.sandbox();
  const call = assert.rejects(box.run(["sleep", word]), /the server was killed by SIGKILL/);
  await running(word);
  process.kill(pid ?? assert.fail(), "SIGKILL");
  await call;
  await gone(word);
  await assert.rejects(server.sandbox(), ServerError);
});

test("each sandbox publishes its port on a port of its own", async () => {
  await using box = await Sandbox.create(policy("network { publish 3000 }"));
  await using fork = (await box.fork())[0] ?? assert.fail();
  for (const each of [box, fork]) {
    await each.files.write("name", each.id);
    const web = await each.start("exec python3 -u -m http.server -b 127.0.0.1 3000");
    await web.read();
    const response = await fetch(`http://127.0.0.1:${String(each.ports[3000])}/name`);
    assert.equal(await response.text(), each.id);
  }
});

test("a callback answers the policy's questions, in forks too", async (t) => {
  const host = createServer((_, response) => response.end("reached")).listen(0, "127.0.0.1");
  t.after(() => host.close());
  await once(host, "listening");
  const target = `localhost:${(host.address() as AddressInfo).port}`;
  const asked: Question[] = [];
  const answers: unknown[] = [true, "no", "yes", "run", false];
  const onApproval = (question: Question) => {
    asked.push(question);
    return Promise.resolve(answers.shift() as Answer);
  };
  await using box = await Sandbox.create(policy(`network { ask "${target}" }`), { onApproval });
  await using fork = (await box.fork())[0] ?? assert.fail();
  const warned = once(process, "warning");
  const reached = [];
  for (const each of [box, box, box, box, box, fork]) {
    // With -4, a refused curl does not ask again through its other address.
    const script = `curl -4sf http://${target}/`;
    reached.push((await each.run(script)).stdout === "reached");
  }
  assert.deepEqual(reached, [true, false, false, true, true, false]);
  assert.match(String(await warned), /it returned yes/);
  assert.deepEqual(
    asked.map(({ run }) => run),
    [box.id, box.id, box.id, box.id, fork.id],
  );
  assert.ok(asked.every((each) => each.target === target && each.text.includes(target)));
});

test("the manifests agree with each other and with the program", () => {
  const read = (path: string) => readFileSync(`${checkout}/${path}`, "utf8");
  const own = JSON.parse(read("integrations/typescript/package.json")) as Record<string, unknown>;
  const root = JSON.parse(
    read("package.json").replaceAll("/integrations/typescript/", "/"),
  ) as typeof own;
  for (const field of ["name", "version", "exports", "types", "bin", "files", "os", "engines"]) {
    assert.deepEqual(root[field], own[field]);
  }
  assert.equal(own["dependencies"], undefined);
  const version = /\d[\d.]+/.exec(cordon("--version"))?.[0] ?? assert.fail();
  assert.equal(own["version"], version);
  assert.ok(read("integrations/python/pyproject.toml").includes(`\nversion = "${version}"\n`));
});

test("the guide's examples print what their comments say", () => {
  const guide = readFileSync(`${checkout}/docs/guides/typescript-package.md`, "utf8");
  const blocks = (language: string) =>
    [...guide.matchAll(new RegExp(`^\`\`\`${language}\\n(.*?)^\`\`\``, "gms"))].map(
      ([, text]) => text ?? "",
    );
  mkdirSync("guide");
  writeFileSync("guide/agent.cordon", blocks("cordon").join(""));
  // Node before 24 cannot parse `await using`. The sandboxes end with the process instead.
  const [first, ...others] = blocks("ts").map((text) => text.replaceAll("await using", "const"));
  const script = [first, ...others.map((text) => `{${text}}`)].join("\n");
  writeFileSync("guide/examples.mjs", script.replace('"cordon"', JSON.stringify(entry)));
  const printed = execFileSync(process.execPath, ["examples.mjs"], {
    cwd: "guide",
    encoding: "utf8",
  });
  const promised = [...script.matchAll(/\/\/ prints (.*)/g)].map(([, text]) => text);
  assert.ok(promised.length > 5);
  assert.deepEqual(printed.split(/[\r\n]+/).filter(Boolean), promised);
});
