# shellcheck shell=bash
# Installs the other tools that some tests run Cordon against, and puts them on PATH. Source it from
# the checkout's root. A test whose tool is absent is a named skip.
source tools/packages.sh
install_missing "${test_packages[@]}" "${peer_packages[@]}"
source tools/runsc.sh
install_runsc || echo "The tests of gVisor will be skipped." >&2

source tools/node.sh
{ install_npm && install_node_tools; } || echo "The TypeScript compiler could not be installed." >&2

source tools/agents.sh
install_agents

peers=$PWD/build/peers
if [[ ! -x $peers/conda/bin/cosign ]] && command -v micromamba > /dev/null; then
  micromamba create --quiet --yes --prefix "$peers/conda" --channel conda-forge cosign actionlint ||
    echo "cosign and actionlint could not be installed." >&2
fi
if [[ ! -x $peers/kube/bin/kube-apiserver ]] && command -v micromamba > /dev/null; then
  micromamba create --quiet --yes --prefix "$peers/kube" --channel conda-forge \
    kubernetes-server kubernetes-client etcd docker-compose ||
    echo "Kubernetes' API server and Compose could not be installed." >&2
fi
if [[ ! -d $peers/node_modules/vscode-textmate ]] && command -v npm > /dev/null; then
  npm install --silent --ignore-scripts --prefix "$peers" vscode-textmate@9 vscode-oniguruma@2 ||
    echo "The TextMate tokenizer could not be installed." >&2
fi
# The newest that was tried, the oldest that Cordon accepts, and the last that it refuses.
for version in 9.0 8.0 7.4; do
  [[ -d $peers/restricted-python/$version ]] ||
    /usr/bin/python3 -m pip install --quiet --root-user-action ignore \
      --target "$peers/restricted-python/$version" "RestrictedPython==$version" ||
    echo "RestrictedPython $version could not be installed." >&2
done
if [[ ! -x $peers/mcp/bin/mcp ]]; then
  { /usr/bin/python3 -m venv "$peers/mcp" && "$peers/mcp/bin/pip" install --quiet 'mcp>=2.4,<3'; } ||
    { rm -rf "$peers/mcp" && echo "The MCP SDK could not be installed." >&2; }
fi
export CORDON_MCP_SDK=$peers/mcp
export PATH=$PATH:$peers/conda/bin:$peers/kube/bin NODE_PATH=$peers/node_modules
