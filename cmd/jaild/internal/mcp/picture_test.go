package mcp

import (
	"bytes"
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"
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
		whole := file.Len()
		file.WriteString("\r\n")
		for size := range file.Len() + 1 {
			if err := new(pictureOutput).show(file.Bytes()[:size]); (err == nil) != (size >= whole) {
				t.Errorf("%s, with %d of %d bytes: %v", format, size, whole, err)
			}
		}
	}
}
