import assert from "node:assert/strict";
import { test } from "node:test";

import { FrameReader } from "../src/frames.js";

test("frames are the same however the stream is cut", () => {
  const stream = Buffer.from(
    '{"id":1,"bytes":9}\n{"id":2}\n{"event":"é"}\n{"bytes":0}\n{"bytes":1}\n\n',
  );
  const expected = [
    [{ id: 1, bytes: 9 }, '{"id":2}\n'],
    [{ event: "é" }, ""],
    [{ bytes: 0 }, ""],
    [{ bytes: 1 }, "\n"],
  ];
  for (let first = 0; first <= stream.length; first++) {
    for (let second = first; second <= stream.length; second++) {
      const reader = new FrameReader();
      const pieces = [
        stream.subarray(0, first),
        stream.subarray(first, second),
        stream.subarray(second),
      ];
      const frames = pieces.flatMap((piece) => [...reader.read(piece)]);
      assert.deepEqual(
        frames.map(({ header, payload }) => [header, payload.toString()]),
        expected,
      );
    }
  }
});

test("bytes that are not the protocol's are refused", () => {
  for (const line of ["hello", "null", "7", '{"bytes":-1}', '{"bytes":"1"}', '{"bytes":1e12}']) {
    assert.throws(() => [...new FrameReader().read(Buffer.from(`${line}\n`))], line);
  }
  const [reader, endless] = [new FrameReader(), Buffer.alloc(1 << 20, "x")];
  assert.throws(() => {
    for (let count = 0; count < 300; count++) assert.deepEqual([...reader.read(endless)], []);
  }, /too long/);
});
