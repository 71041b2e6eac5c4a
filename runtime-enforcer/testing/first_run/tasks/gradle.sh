# Java and Gradle
# downloads JUnit, compiles and tests, and tests again from the kept cache
# shellcheck shell=bash
use_peer gradle
need javac "$PEERS/maven/repository"
ln -s "$PEERS/maven/repository" "$MIRROR/maven"
cp -r "$HERE/maven/src" .
mkdir -p ~/.gradle/init.d
echo 'allprojects { repositories.configureEach { url = "https://mirror.example.com/maven" } }' \
  > ~/.gradle/init.d/own.gradle
echo 'rootProject.name = "sums"' > settings.gradle
echo 'plugins { id "java" }
repositories { mavenCentral() }
dependencies { testImplementation "junit:junit:4.13.2" }
test { testLogging.showStandardStreams = true }' > build.gradle
init
expect 'answer 42' gradle test
close_mirror
expect 'answer 42' gradle cleanTest test
