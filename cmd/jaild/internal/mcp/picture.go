package mcp

import (
	"bytes"
	"encoding/binary"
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
	case !reachesItsEnd(format, data):
		return errors.New("not shown: the file is cut short")
	case len(p.shown) == maxPictures:
		return fmt.Errorf("not shown: a result holds %d pictures", maxPictures)
	}
	p.shown = append(p.shown, &mcp.ImageContent{Data: data, MIMEType: "image/" + format})
	return nil
}

// reachesItsEnd looks for the mark that ends a picture. Decoding it would show more, but could
// take 500 MB. Cameras put data of their own after the mark.
func reachesItsEnd(format string, data []byte) bool {
	const pngEnd, jpegEnd, gifEnd = "IEND\xaeB`\x82", "\xff\xd9", "\x00;"
	switch format {
	case "png":
		return bytes.Contains(data, []byte(pngEnd))
	case "jpeg":
		return bytes.Contains(afterMetadata(data), []byte(jpegEnd))
	}
	return bytes.HasSuffix(bytes.TrimRight(data, "\x00\r\n"), []byte(gifEnd))
}

// afterMetadata skips a JPEG's first segments, one of which may hold a preview with an end of its own.
func afterMetadata(jpeg []byte) []byte {
	const markerSize, firstMetadata = 2, 0xe0
	rest := jpeg[markerSize:]
	for len(rest) >= 2*markerSize && rest[0] == 0xff && rest[1] >= firstMetadata && rest[1] != 0xff {
		rest = rest[min(markerSize+int(binary.BigEndian.Uint16(rest[markerSize:])), len(rest)):]
	}
	return rest
}
