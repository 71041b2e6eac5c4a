# Node.js and npm
# installs a package and tests, and installs it again from the kept cache
# shellcheck shell=bash
need node npm
mkdir -p ../package "$MIRROR/@example"
echo 'module.exports = 42' > ../package/index.js
echo '{"name": "@example/answer", "version": "1.0.0"}' > ../package/package.json
tar -C .. -czf "$MIRROR/answer.tgz" package
echo '{"name": "@example/answer", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0":
  {"name": "@example/answer", "version": "1.0.0",
   "dist": {"tarball": "https://mirror.example.com/answer.tgz"}}}}' > "$MIRROR/@example/answer"
echo registry=https://mirror.example.com/ > ~/.npmrc
echo '{"scripts": {"test": "node test.js"}}' > package.json
echo 'console.log("answer", require("@example/answer"))' > test.js
init
expect 'answer 42' sh -c 'npm install @example/answer && npm test'
close_mirror
expect 'answer 42' sh -c 'npm ci --prefer-offline && npm test'
