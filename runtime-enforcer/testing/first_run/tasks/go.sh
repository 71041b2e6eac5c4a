# Go
# downloads a module and tests, and gets the result from the kept cache in a second run
# shellcheck shell=bash
need go python3
module=example.com/answer
mkdir -p "../module/$module@v1.0.0" "$MIRROR/$module/@v"
echo "module $module" | tee "../module/$module@v1.0.0/go.mod" > "$MIRROR/$module/@v/v1.0.0.mod"
echo 'package answer; const Value = 42' > "../module/$module@v1.0.0/answer.go"
(cd ../module && python3 -c 'import sys, zipfile
with zipfile.ZipFile(sys.argv[1], "w") as z: [z.write(name) for name in sys.argv[2:]]' \
  "$MIRROR/$module/@v/v1.0.0.zip" "$module@v1.0.0"/*)
echo '{"Version": "v1.0.0"}' > "$MIRROR/$module/@v/v1.0.0.info"
go env -w GOPROXY=https://mirror.example.com GOSUMDB=off
printf 'module sums\ngo 1.19\nrequire %s v1.0.0\n' $module > go.mod
echo 'package sums; import ("testing"; "example.com/answer")
func TestSum(t *testing.T) { if answer.Value != 42 { t.Fail() } }' > sum_test.go
init
expect ok sh -c 'go mod tidy && go test ./...'
close_mirror
expect '(cached)' go test ./...
