package cachestore

import (
	"errors"
	"fmt"
	"os"
	"testing"
)

// BenchmarkCheck is what each jail exec pays for a layer with as many files as Go's largest.
func BenchmarkCheck(b *testing.B) {
	must := func(err error) {
		b.Helper()
		if err != nil {
			b.Fatal(err)
		}
	}
	store := &Store{Dir: b.TempDir(), Limit: -1}
	layers, err := store.Layers("key", "label")
	must(err)
	defer layers.Close()
	writer, err := layers.TryWriter("only")
	must(err)
	defer writer.Close()
	must(writer.Add("layer", func(path string) (err error) {
		for i := range 1000 {
			dir := fmt.Sprintf("%s/%02x", path, i%256)
			err = errors.Join(err, os.MkdirAll(dir, 0o755), os.WriteFile(fmt.Sprintf("%s/%064d", dir, i), []byte("data"), 0o644))
		}
		return err
	}))
	for b.Loop() {
		clear(layers.checked) // as in a new process
		sound, _, err := layers.Check()
		if len(sound) != 1 {
			b.Fatalf("the layer is not sound: %v", err)
		}
	}
}
