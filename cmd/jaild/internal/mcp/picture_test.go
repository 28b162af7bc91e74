package mcp

import (
	"bytes"
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"
	"slices"
	"testing"
)

func TestAPictureThatIsCutShortIsNotShown(t *testing.T) {
	picture := image.NewGray(image.Rect(0, 0, 8, 8))
	for i := range picture.Pix {
		picture.Pix[i] = byte(i * i)
	}
	for format, encode := range map[string]func(io.Writer) error{
		"png":  func(w io.Writer) error { return png.Encode(w, picture) },
		"jpeg": func(w io.Writer) error { return jpeg.Encode(w, picture, nil) },
		"gif":  func(w io.Writer) error { return gif.Encode(w, picture, nil) },
	} {
		var file bytes.Buffer
		if err := encode(&file); err != nil {
			t.Fatal(err)
		}
		data, trailer := file.Bytes(), "\r\n"
		if format == "jpeg" {
			const preview = "\xff\xe1\x00\x08\xff\xd8\xff\xda\xff\xd9"
			data, trailer = slices.Insert(data, 2, []byte(preview)...), "a video\xff\xda"
		}
		whole := len(data)
		data = append(data, trailer...)
		for size := range len(data) + 1 {
			if err := new(pictureOutput).show(data[:size]); (err == nil) != (size >= whole) {
				t.Errorf("%s, with %d of %d bytes: %v", format, size, whole, err)
			}
		}
	}
}
