import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { test } from "node:test";

import { FileError, Sandbox } from "../src/index.js";
import { cordon, policy } from "./site.js";

test("files are written, read, listed, renamed and removed", async () => {
  await using box = await Sandbox.create(policy());
  const odd = "/tmp/a b/$(x) '\n-é";
  await box.files.write(odd, "one ", { mode: 0o700 });
  await box.files.write(odd, new TextEncoder().encode("-two").subarray(1), { append: true });
  assert.equal((await box.run(["cat", odd])).stdout, "one two");
  assert.equal(await box.files.readText(odd, { offset: 1, length: 4 }), "ne t");
  const { type, size, mode, modifiedMs } = await box.files.stat(odd);
  assert.deepEqual({ type, size, mode }, { type: "file", size: 7, mode: 0o700 });
  assert.ok(Math.abs(modifiedMs - Date.now()) < 600_000);

  assert.equal(await box.files.edit(odd, "o", "0", { all: true }), 2);
  await assert.rejects(box.files.edit(odd, "0", "o"), { code: "EINVAL" });
  await box.run(["ln", "-s", odd, "a b/link"]);
  assert.equal((await box.files.stat("a b/link")).link, odd);
  assert.equal((await box.files.stat("a b/link", { followLink: true })).type, "file");
  await box.files.remove("a b/link");

  assert.equal(box.workdir, "/tmp");
  await box.files.mkdir("a b/c/d");
  await box.files.rename(odd, "a b/plain");
  const entries = (await box.files.list("a b")).map((entry) => `${entry.name} ${entry.type}`);
  assert.deepEqual(entries, ["c directory", "plain file"]);
  await assert.rejects(box.files.remove("a b"), { code: "ENOTEMPTY" });
  await box.files.remove("a b", { recursive: true });
  assert.deepEqual(await box.files.list("."), []);
});

test("a large file comes through whole, and failures have Node's codes", async () => {
  await using box = await Sandbox.create(policy());
  const data = randomBytes((17 << 20) + 1);
  await box.files.write("large", data);
  assert.ok(data.equals(await box.files.read("large")));
  await assert.rejects(box.files.read("large", { maxBytes: 1000 }), { code: "limit" });
  await assert.rejects(box.files.write("/usr/large", data), (error: FileError) => {
    assert.deepEqual([error.code, error.denials[0]?.target], ["EROFS", "/usr/large"]);
    return true;
  });
  await assert.rejects(box.files.read("/tmp"), { code: "EISDIR" });
  await assert.rejects(box.files.read("absent"), FileError);
});

test("a tree is copied in and out", async () => {
  mkdirSync("tree/deep", { recursive: true });
  writeFileSync("tree/deep/file", "from the host\n");
  await using box = await Sandbox.create(policy());
  assert.deepEqual(await box.files.upload("tree", "/tmp/tree"), { files: 1, size: 14, notes: [] });
  await assert.rejects(box.files.download("tree", "small", { maxBytes: 5 }));
  (await box.run("echo from inside >> tree/deep/file")).check();
  await box.files.download("tree", "back");
  assert.equal(readFileSync("back/deep/file", "utf8"), "from the host\nfrom inside\n");
  assert.equal(readFileSync("tree/deep/file", "utf8"), "from the host\n");
});

test("forks and rollbacks have the snapshot's files, and forks outlive their parent", async () => {
  mkdirSync("project");
  writeFileSync("project/note", "host");
  const path = policy(`mounts { overlay "project" at "/w"; keep "/kept" }`);
  const notes = async (box: Sandbox) => (await box.run("cat /w/note /tmp/note")).stdout;
  const note = (box: Sandbox, text: string) => box.run(`printf ${text} | tee /w/note > /tmp/note`);

  const box = await Sandbox.create(path);
  assert.deepEqual(box.hostWrites, ["/kept"]);
  await note(box, "1");
  const snapshot = await box.snapshot({ keep: true });
  await note(box, "2");
  const forks = [...(await box.fork(2)), ...(await box.fork(1, { snapshot }))];
  const firstRun = box.id;
  await box.rollback(snapshot);
  assert.notEqual(box.id, firstRun);
  assert.equal(box.running, true);
  assert.equal(await notes(box), "11");
  await box.close();

  await note(forks[0] ?? assert.fail(), "3");
  assert.deepEqual(await Promise.all(forks.map(notes)), ["33", "22", "11"]);
  await Promise.all(forks.map((fork) => fork.close()));
  {
    await using later = await Sandbox.create(path, { snapshot });
    assert.equal(await notes(later), "11");
    await later.removeSnapshot(snapshot);
    await assert.rejects(later.rollback(snapshot), { code: "not_found" });
    assert.equal(await notes(later), "11");
  }
  assert.equal(readFileSync("project/note", "utf8"), "host");
  cordon("audit", "verify");
});
