//go:build linked

package main

import _ "github.com/jail/jail/nsjail"
