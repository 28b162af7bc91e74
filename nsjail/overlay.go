package nsjail

import (
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/sandbox/cow"
	"github.com/jail/jail/internal/sandbox/early/rawfs"
	"github.com/jail/jail/internal/sandbox/early/rootfs"
	"github.com/jail/jail/internal/sandbox/early/wire"
	"github.com/jail/jail/mount"
)

const overlayFix = "use a directory on ext4, xfs or btrfs, with Linux 5.19 or later as root (with CAP_SYS_ADMIN) and 6.6 as an ordinary user; or copy the files in and out"

func overlayError(err error) error { return &HostError{Guard: "mounts", Err: err, Fix: overlayFix} }

// An overlayGrant is a copy-on-write grant of an instance.
type overlayGrant struct {
	cow.Grant
	entry mount.Entry
}

func (c *checkedConfig) hasOverlays() bool {
	return slices.ContainsFunc(c.plan, func(e mount.Entry) bool { return e.CopyOnWrite })
}

// openOverlays checks each copy-on-write directory. For a root caller it also mounts the
// overlays and lists them in setup. Otherwise the init mounts them.
func (inst *instance) openOverlays(setup *wire.Setup) (trees []int, err error) {
	byRoot := inst.programUID >= 0
	for i, e := range setup.Plan {
		if !e.CopyOnWrite {
			continue
		}
		host, err := cow.Open(e.Source, byRoot)
		if err != nil {
			return trees, err
		}
		g := &overlayGrant{entry: e, Grant: cow.NewGrant(e.Source, host, inst.programUID, e.Size, e.Granted && inst.keepsChanges)}
		if e.Granted {
			inst.overlays = append(inst.overlays, g)
		} else {
			defer func() { // Only a snapshot asks for the changes to a writable root.
				inst.rootUpper, g.Layers.Upper = g.Layers.Upper, -1
				g.Close()
			}()
		}
		if !byRoot {
			continue
		}
		tree, err := inst.mountOverlay(g)
		if err != nil {
			return trees, err
		}
		trees, setup.Opened = append(trees, tree), append(setup.Opened, uint32(i))
	}
	return trees, nil
}

// mountOverlay returns a detached overlay, on which the files of the directory's owner are the program's.
func (inst *instance) mountOverlay(g *overlayGrant) (int, error) {
	lower, err := rootfs.OpenAt(g.Host, "", g.entry)
	if err != nil {
		return -1, overlayError(err)
	}
	defer unix.Close(lower)
	if err := mapOwner(lower, inst.programUID); err != nil {
		return -1, overlayError(fmt.Errorf("root cannot make %q copy-on-write without an id-mapped mount: %w", g.Dir, err))
	}
	var overlay rootfs.Overlay
	err = inst.init.InMountNamespace(func() (err error) {
		overlay, err = rootfs.NewOverlay(g.entry, lower, inst.programUID)
		return err
	})
	if err != nil {
		return -1, overlayError(err)
	}
	g.setLayers(overlay.Layers)
	return overlay.Tree, nil
}

func (g *overlayGrant) setLayers(layers rootfs.Layers) {
	g.Layers.Close()
	g.Layers = layers
}

// An overlayRequest sends a request to the init, and returns the descriptors of its answer.
type overlayRequest func(request *wire.Overlays, trees ...int) ([]int, error)

func (inst *instance) requestOverlays(request *wire.Overlays, trees ...int) ([]int, error) {
	if err := inst.send(request, trees...); err != nil {
		return nil, err
	}
	_, dirs, err := receive[*wire.Overlays](inst)
	return dirs, err
}

// fetchLayers gets the layers of the overlays that the init has mounted at its start.
func (inst *instance) fetchLayers() error {
	if inst.programUID >= 0 || !inst.hasOverlays() {
		return nil
	}
	dirs, err := inst.requestOverlays(&wire.Overlays{})
	inst.takeLayers(dirs)
	return err
}

// takeLayers takes over the directories of the init's answer, which has none after an error.
func (inst *instance) takeLayers(dirs []int) {
	if len(dirs) == 0 {
		return
	}
	// The number stays the same, as a workspace may be using it. Both descriptors are open, so this cannot fail.
	_ = unix.Dup3(dirs[0], inst.boxDir, unix.O_CLOEXEC)
	unix.Close(dirs[0])
	dirs = dirs[1:]
	for i := range len(dirs) / 2 {
		inst.overlays[i].setLayers(rootfs.Layers{Merged: dirs[2*i], Upper: dirs[2*i+1]})
	}
	if len(dirs)%2 == 1 {
		inst.rootUpper = dirs[len(dirs)-1]
	}
}

// replaceOverlays discards the changes. No program may be running. After a failure the
// supervisor's layers may not be the init's, so the init is ended.
func (inst *instance) replaceOverlays(request overlayRequest) (err error) {
	if len(inst.overlays) == 0 {
		return nil
	}
	var trees []int
	defer func() {
		rawfs.CloseAll(trees)
		if err != nil {
			inst.init.Kill()
			err = errors.Join(ErrBroken, err)
		}
	}()
	for _, g := range inst.overlays {
		g.Restart()
		if inst.programUID < 0 {
			continue
		}
		tree, err := inst.mountOverlay(g)
		if err != nil {
			return err
		}
		trees = append(trees, tree)
	}
	dirs, err := request(&wire.Overlays{Replace: true}, trees...)
	inst.takeLayers(dirs)
	return err
}
