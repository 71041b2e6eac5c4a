# git over ssh, with `--with ssh`
# pushes to a known host with a key that only the user's agent holds
# shellcheck shell=bash
need git ssh ssh-agent "$PEERS/sshd/bin/python"
mkdir -m 700 ~/.ssh
ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id_ed25519
ssh-keygen -q -t ed25519 -N '' -f ../host_key
echo "git.example.com $(cat ../host_key.pub)" > ~/.ssh/known_hosts
ssh-keygen -H -f ~/.ssh/known_hosts > /dev/null 2>&1
git init -q --bare ../remote.git
"$PEERS/sshd/bin/python" "$HERE/ssh_server.py" ../host_key ~/.ssh/id_ed25519.pub > ../listening 2>&1 &
server=$!
ssh-agent -D -a "$HOME/first" > /dev/null &
first=$!
ssh-agent -D -a "$HOME/second" > /dev/null &
trap 'kill $server $first $!' EXIT
until [[ -s ../listening && -S ~/first && -S ~/second ]]; do sleep 0.1; done
git init -q -b main
git remote add origin "git@git.example.com:$PWD/../remote.git"
SSH_AUTH_SOCK=$HOME/first init --with ssh
# After the next login, the agent is somewhere else.
export SSH_AUTH_SOCK=$HOME/second
ssh-add -q ~/.ssh/id_ed25519
run sh -c 'git commit -q --allow-empty -m pushed && git push -qf origin main'
[[ $(git -C ../remote.git log --format=%s main) == pushed && $(run sh -c 'ls -A ~') != *.ssh* ]]
