package mcp

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	_ "image/gif" // These are the formats that models take.
	_ "image/jpeg"
	_ "image/png"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/jail/jail/internal/units"
)

// A model's API refuses a whole conversation that holds a picture it cannot take.
const (
	maxPictureBytes = 3 << 20
	maxPictureSide  = 8000
	maxPictures     = 8 // in one result
)

// pictureOutput is part of a result that can hold pictures. They go beside its JSON.
type pictureOutput struct{ shown []mcp.Content }

func (p pictureOutput) pictures() []mcp.Content { return p.shown }

// show adds a picture to the result.
func (p *pictureOutput) show(data []byte) error {
	config, format, err := image.DecodeConfig(bytes.NewReader(data))
	switch {
	case err != nil:
		return errors.New("not shown: it is no PNG, JPEG or GIF")
	case len(data) > maxPictureBytes || max(config.Width, config.Height) > maxPictureSide:
		return fmt.Errorf("not shown: scale it down to %s and %d pixels a side", units.FormatSize(maxPictureBytes), maxPictureSide)
	case len(p.shown) == maxPictures:
		return fmt.Errorf("not shown: a result holds %d pictures", maxPictures)
	}
	p.shown = append(p.shown, &mcp.ImageContent{Data: data, MIMEType: "image/" + format})
	return nil
}
