abi <abi/4.0>,
include <tunables/global>
profile jail "/usr/local/bin/jail" flags=(unconfined) {
  userns,
}
