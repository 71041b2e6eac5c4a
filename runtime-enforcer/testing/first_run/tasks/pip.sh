# Python and pip
# makes a virtual environment, installs a wheel and imports it
# shellcheck shell=bash
need python3
publish_wheel
mkdir -p ~/.config/pip
printf '[global]\nindex-url = https://mirror.example.com/simple\n' > ~/.config/pip/pip.conf
echo answer > requirements.txt
init
expect 'Successfully installed' sh -c 'python3 -m venv .venv && .venv/bin/pip install -r requirements.txt'
expect 42 .venv/bin/python -c 'import answer; print(answer.VALUE)'
