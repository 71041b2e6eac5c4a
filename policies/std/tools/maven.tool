marks     pom.xml
policy    std.maven
programs  mvn
needs     java
keep      /var/cache/maven
ask
  # Its debugging output lists the repositories of a project, with mirrors applied.
  echo '<project><modelVersion>4.0.0</modelVersion><groupId>a</groupId><artifactId>a</artifactId>
    <version>0</version><packaging>pom</packaging></project>' > "$SCRATCH/pom.xml"
  set -f -- $(MAVEN_BASEDIR=$SCRATCH mvn --offline --batch-mode -X -f "$SCRATCH/pom.xml" -Dmaven.repo.local="$SCRATCH/none" validate |
    sed -n 's/.*Repositories (dependencies) *: \[//p' | grep -o '[^ ]* (http[^ ,]*' | tr -d '(')
  [ $# -gt 0 ] || exit
  if [ $# = 2 ] && [ "$1" = central ]; then echo "registry $2"; exit; fi
  echo "mirror $*"
  while [ $# -gt 2 ]; do shift 2; done
  echo "set MAVEN_MIRROR $2"
  echo 'file /var/cache/maven/.m2/settings.xml'
  echo '  <settings><mirrors><mirror><id>mirror</id><mirrorOf>*</mirrorOf><url>${env.MAVEN_MIRROR}</url></mirror></mirrors></settings>'
