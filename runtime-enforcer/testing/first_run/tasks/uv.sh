# uv, with `--with uv` or a `uv.lock`
# locks, installs and runs, and installs again from the kept cache
# shellcheck shell=bash
use_peer uv
publish_wheel
mkdir -p ~/.config/uv
printf '[[index]]\nurl = "https://mirror.example.com/simple"\ndefault = true\n' > ~/.config/uv/uv.toml
printf '[project]\nname = "sums"\nversion = "1"\ndependencies = ["answer"]\n[tool.uv]\n' > pyproject.toml
init --with uv
expect 42 uv run python -c 'import answer; print(answer.VALUE)'
close_mirror
rm -r .venv
expect 42 uv run --offline python -c 'import answer; print(answer.VALUE)'
