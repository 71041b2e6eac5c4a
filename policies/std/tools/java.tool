marks     *.java
policy    std.java
programs  java javac
needs     versions
pass      JAVA_HOME
