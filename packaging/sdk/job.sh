#!/bin/sh
# Installs the packages as a user would, each into a new project, and uses them. The project is also
# the sandbox's writable workspace, so the workload can see the programs that confine it.
#   packaging/sdk/job.sh WHAT_PIP_INSTALLS WHAT_NPM_INSTALLS    An empty one is left out.
# It runs as an ordinary user with an empty home, for tools/try-release and packaging/sdk/try.
set -eu
wheel=$1 tarball=$2

new_project() {
  mkdir "$HOME/$1 project"
  cd "$HOME/$1 project"
  cat > agent.cordon << 'END'
param workspace
policy agent extends std.python {
  isolation namespace
  workdir "/w"
  mounts { write "${workspace}" at "/w"; tmpfs "/tmp" }
}
END
}

expect() {
  [ "$1" = "$2" ] || { printf 'expected "%s", but got "%s"\n' "$1" "$2" >&2 && exit 1; }
}

# held CORDON CHANGE...: the workload can work in the project, but can make none of the changes.
held() {
  cordon=$1
  shift
  for change; do
    # shellcheck disable=SC2016  # The shell inside expands $0.
    expect "held: $change" "$("$cordon" run -p agent.cordon --set workspace=. -- sh -c \
      'touch mine && { sh -c "$0" || echo "held: $0"; }' "$change" 2> /dev/null)"
  done
  "$cordon" audit verify > /dev/null
}

if [ -n "$wheel" ]; then
  new_project python
  python3 -m venv .venv
  .venv/bin/pip install --quiet "$wheel"
  cat > agent.py << 'END'
from cordon import Sandbox

with Sandbox("agent.cordon", params={"workspace": "."}) as box:
    box.files.write("/tmp/a.py", "print(6 * 7)")
    result = box.run(["python3", "/tmp/a.py"], timeout=60)
    refused = box.run("echo >> .venv/bin/cordon").denials
    print(result.status, result.stdout.strip(), box.run_code("2 + 3").value, refused[0].target)
END
  expect "0 42 5 /w/.venv/bin/cordon" "$(.venv/bin/python agent.py)"
  expect "$(.venv/bin/cordon --version)" "$(.venv/bin/python -m cordon --version)"
  site=$(echo .venv/lib/*/site-packages)
  held .venv/bin/cordon "rm $site/cordon/_programs/bin/cordon" "echo >> $site/cordon/__init__.py" \
    "echo >> $site/cordon/_programs/libexec/cordon/gateway" "touch $site/first.pth" \
    "rm .venv/bin/python" "echo >> .venv/pyvenv.cfg" "mv .venv other"
  .venv/bin/pip uninstall --quiet --yes cordon
  expect "" "$(find .venv -name 'cordon*')"
  echo "The Python package works."
fi

if [ -n "$tarball" ]; then
  new_project node
  echo '{"type": "module"}' > package.json
  npm install --silent --no-audit --no-fund "$tarball"
  cat > agent.js << 'END'
import { Sandbox } from "cordon";

const box = await Sandbox.create("agent.cordon", { params: { workspace: "." } });
await box.files.write("/tmp/a.py", "print(6 * 7)");
const result = await box.run(["python3", "/tmp/a.py"], { timeoutMs: 60000 });
const refused = (await box.run("echo >> node_modules/cordon/package.json")).denials;
console.log(`${result.status}`, result.stdout.trim(), (await box.runCode("2 + 3")).value, refused[0].target);
await box.close();
END
  expect "0 42 5 /w/node_modules/cordon/package.json" "$(node agent.js)"
  expect cordon "$(ls node_modules)"
  package=$(dirname "$(find node_modules/cordon -name _programs)")
  held node_modules/.bin/cordon "rm $package/_programs/bin/cordon" "echo >> $package/dist/index.js" \
    "echo >> $package/_programs/libexec/cordon/gateway" "ln -sf /bin/true node_modules/.bin/cordon" \
    "mv node_modules/cordon node_modules/other" "mv node_modules other"
  node_modules/.bin/cordon run -p agent.cordon --set workspace=. -- mkdir node_modules/another
  echo "The npm package works."
fi
