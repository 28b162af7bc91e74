package box

import (
	"os"

	"example.org/sample/internal/inner"
)

const Most = 8

var ErrFull error

type Bind = inner.Mount

type Closer interface{ Close() error }

type Limits struct {
	Memory int64
	Pids   int
}

func (Limits) Valid() bool { return true }

type Box struct{ Limits }

type End struct{ *os.File }

func Open(name string) (*Box, error) { return nil, nil }

func (*Box) Run(args ...string) error { return nil }

func Leak() (l inner.Leaked) { return l }
