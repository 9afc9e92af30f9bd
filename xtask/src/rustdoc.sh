#!/bin/sh
# Lets rustdoc write JSON. Set for cargo as a whole, the variable would make it rebuild the dependencies.
RUSTC_BOOTSTRAP=1 exec rustdoc "$@"
