marks     .git
policy    std.git
programs  git
