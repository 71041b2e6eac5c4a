// node scopes.js GRAMMAR < POLICY
// Prints, for each character of the policy, a letter for its outermost scope, or "_".
"use strict";
const fs = require("fs");
const oniguruma = require("vscode-oniguruma");
const textmate = require("vscode-textmate");

const letters = {
  comment: "#", constant: "c", entity: "e", keyword: "k",
  storage: "k", string: "s", support: "u", variable: "v",
};

async function main() {
  const path = process.argv[2];
  await oniguruma.loadWASM(fs.readFileSync(require.resolve("vscode-oniguruma/release/onig.wasm")));
  const registry = new textmate.Registry({
    onigLib: Promise.resolve(oniguruma),
    loadGrammar: async () => textmate.parseRawGrammar(fs.readFileSync(path, "utf8"), path),
  });
  const grammar = await registry.loadGrammar("source.cordon");
  let state = textmate.INITIAL;
  const marks = fs.readFileSync(0, "utf8").split("\n").map((line) => {
    const { tokens, ruleStack } = grammar.tokenizeLine(line, state);
    state = ruleStack;
    const mark = ({ scopes, startIndex, endIndex }) =>
      (letters[scopes[1]?.split(".")[0]] ?? "_").repeat(line.slice(startIndex, endIndex).length);
    return tokens.map(mark).join("");
  });
  process.stdout.write(marks.join("\n"));
}

main();
