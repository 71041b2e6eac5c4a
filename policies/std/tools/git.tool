marks     .git
policy    std.git
programs  git
probes    git-remote-http* .netrc
probes    git-lfs .netrc
