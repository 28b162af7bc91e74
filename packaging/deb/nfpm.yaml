# scripts/dist sets the variables, and runs nfpm in a folder that holds root/ and the scripts.
name: jail
version: ${VERSION}
arch: ${ARCH}
section: admin
priority: optional
maintainer: The jail project
homepage: https://github.com/jail/jail
license: Apache-2.0
description: |-
  run untrusted programs in a sandbox
  jail confines a program with namespaces, cgroups and a seccomp allowlist.
  jaild offers the same over HTTP and MCP. Its service is not enabled.
depends:
  - ${NEEDS_LIBC}
  - ${NEEDS_LIBSECCOMP}
suggests:
  - bash-completion
contents:
  - src: root/usr
    dst: /usr
    type: tree
scripts:
  postinstall: postinst
  preremove: prerm
  postremove: postrm
deb:
  compression: gzip
