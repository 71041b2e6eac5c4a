# Java and Maven
# downloads its plugins and JUnit, compiles and tests, and tests again from the kept repository
# shellcheck shell=bash
need mvn javac "$PEERS/maven/repository"
ln -s "$PEERS/maven/repository" "$MIRROR/maven"
cp -r "$HERE"/maven/* .
mkdir ~/.m2
echo '<settings><mirrors><mirror><id>own</id><mirrorOf>*</mirrorOf>
  <url>https://mirror.example.com/maven</url></mirror></mirrors></settings>' > ~/.m2/settings.xml
init
expect 'answer 42' mvn --batch-mode test
close_mirror
expect 'answer 42' mvn --batch-mode test
