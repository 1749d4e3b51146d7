#!/bin/sh
# Compiles and runs the client with Debian's jars. With Maven or Gradle, depend on
# grpc-netty-shaded, grpc-protobuf and grpc-stub instead.
set -eu
cd "$(dirname "$0")"

CLASSPATH=classes
for jar in grpc-api grpc-context grpc-core grpc-netty grpc-protobuf grpc-protobuf-lite grpc-stub \
	netty-buffer netty-codec netty-codec-http netty-codec-http2 netty-codec-socks netty-common netty-handler \
	netty-handler-proxy netty-resolver netty-transport \
	protobuf guava gson perfmark-api geronimo-annotation-1.3-spec; do
	CLASSPATH=$CLASSPATH:/usr/share/java/$jar.jar
done
export CLASSPATH

javac -J-XX:TieredStopAtLevel=1 -nowarn -proc:none -d classes -sourcepath gen Client.java
exec java Client
