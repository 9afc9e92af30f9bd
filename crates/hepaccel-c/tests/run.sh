#!/bin/sh
# Builds the C test by pkg-config and the C++ examples by CMake, and runs them.
# Usage: run.sh PREFIX COMMAND DEVICE, with absolute paths.
set -eu
prefix=$1 command=$2 device=$3
source=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

printf 'event,dial,x,y\n0,a,0,1\n0,a,1,3\n' > line.csv
"$command" splines pack line.csv --events 2 -o line.splines

flags=$(PKG_CONFIG_PATH=$prefix/lib/pkgconfig "${PKG_CONFIG:-pkg-config}" --cflags --libs hepaccel)
# pkg-config quotes its answer for a shell.
eval "cc -std=c99 -Wall -Wextra -Werror -pedantic \"\$source/tests/interface.c\" $flags -o interface"
LD_LIBRARY_PATH=$prefix/lib:${LD_LIBRARY_PATH:-/usr/lib} ./interface "$device"

cmake -S "$source/examples" -B build -DCMAKE_PREFIX_PATH="$prefix" --log-level=WARNING
cmake --build build --parallel
build/mach3_monolith "$device"
build/factory_plugin "$prefix/lib/libhepaccel.so" "$device"
