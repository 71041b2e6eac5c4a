marks     build.gradle build.gradle.kts settings.gradle settings.gradle.kts
policy    std.gradle
programs  gradle
needs     java
keep      /var/cache/gradle
probes    java .m2/settings.xml
ask
  gradle=$(command -v gradle)
  # What ./gradlew has downloaded, with the file that tells it so.
  home=${GRADLE_USER_HOME:-$HOME/.gradle}
  for done in "$home"/wrapper/dists/*/*/*.zip.ok; do
    for part in "$done" "${done%/*}"/*/; do
      [ ! -e "$part" ] || echo "read ${part%/} at /var/cache/gradle${part#"$home"}"
      [ ! -x "${part}bin/gradle" ] || gradle=${gradle:-${part}bin/gradle}
    done
  done
  # Where the usual repositories lead, once your own init scripts have had their say.
  : > "$SCRATCH/settings.gradle"
  echo 'def usual = [repositories.mavenCentral(), repositories.gradlePluginPortal()]
    tasks.register("ask") { def all = repositories*.url; doLast { all.each { println "url $it" } } }
    println "central ${ArtifactRepositoryContainer.MAVEN_CENTRAL_URL}"' > "$SCRATCH/build.gradle"
  answer=$("$gradle" --offline --no-daemon --quiet --project-dir "$SCRATCH" ask) || exit
  central=$(echo "$answer" | sed -n 's/^central //p')
  set -f -- $(echo "$answer" | sed -n 's/^url //p')
  if [ "$1" = "$central" ]; then echo "registry $*"; exit; fi
  echo "mirror $*"
  echo "set GRADLE_MIRROR $1"
  echo 'file /var/cache/gradle/init.d/mirror.gradle'
  echo '  def redirect = { it.withType(MavenArtifactRepository).configureEach { if (it.name == "MavenRepo") it.url = System.getenv("GRADLE_MIRROR") } }'
  echo '  beforeSettings { redirect(it.pluginManagement.repositories); redirect(it.dependencyResolutionManagement.repositories) }'
  echo '  allprojects { redirect(buildscript.repositories); redirect(repositories) }'
