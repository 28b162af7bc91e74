// Package early holds no code. The packages beneath it are all that runs in a
// sandbox's init, which starts before any package but syscall is initialised.
//
// They must therefore not depend on a package initialiser:
//
//   - no os, no fmt, and no other import but the few that are known to work;
//   - no init function, and no variable that needs code to set it;
//   - of package mount, only types and constants.
//
// The tests in integration/layout hold them to that.
package early
