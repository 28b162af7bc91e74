package doctor

import (
	"github.com/jail/jail/internal/imagestore"
)

// checkImages warns of what would stop --image. It creates nothing.
func (e *examiner) checkImages() {
	const name = "images"
	store, err := imagestore.Find()
	if err == nil {
		err = store.CheckFileSystem()
	}
	if err == nil {
		_, err = imagestore.FindHelper()
	}
	if err != nil {
		e.fail(name, Warn, err)
		return
	}
	e.add(name, OK, "--image can unpack into "+store.Dir)
}
