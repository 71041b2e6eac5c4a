# Rust and Cargo
# downloads a crate and tests, and builds again from the kept registry
# shellcheck shell=bash
need cargo cc
mkdir -p ../answer-1.0.0/src "$MIRROR/an/sw" "$MIRROR/crates/answer/1.0.0" src ~/.cargo
printf '[package]\nname = "answer"\nversion = "1.0.0"\n' > ../answer-1.0.0/Cargo.toml
echo 'pub const VALUE: u32 = 42;' > ../answer-1.0.0/src/lib.rs
crate=$MIRROR/crates/answer/1.0.0/download
tar -C .. -czf "$crate" answer-1.0.0
echo '{"dl": "https://mirror.example.com/crates"}' > "$MIRROR/config.json"
printf '{"name": "answer", "vers": "1.0.0", "deps": [], "features": {}, "cksum": "%s"}\n' \
  "$(sha256sum < "$crate" | cut -c -64)" > "$MIRROR/an/sw/answer"
printf 'source.crates-io.replace-with = "own"\nsource.own.registry = "%s"\n' \
  sparse+https://mirror.example.com/ > ~/.cargo/config.toml
printf '[package]\nname = "sums"\nversion = "1.0.0"\nedition = "2021"\n[dependencies]\nanswer = "1"\n' > Cargo.toml
echo '#[test] fn adds() { assert_eq!(answer::VALUE, 40 + 2) }' > src/lib.rs
init
expect '1 passed' cargo test
close_mirror
rm -r target
expect '1 passed' cargo test
