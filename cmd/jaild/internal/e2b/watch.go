package e2b

// This file watches directories, as a stream or for a client that polls.

import (
	"cmp"
	"context"
	"path"
	"sync"

	"github.com/jail/jail/nsjail"
)

const (
	maxPolledWatchers = 16
	// maxUnpolled bounds the bytes of a watcher's events between two polls.
	maxUnpolled   = 256 << 10
	eventOverhead = 32
)

type watchRequest struct {
	Path                    string
	Recursive, IncludeEntry bool
}

type fileEvent struct {
	Name  string `json:"name"`
	Type  string `json:"type"`
	Entry *entry `json:"entry,omitempty"`
}

var eventTypes = map[nsjail.FileOp]string{
	nsjail.FileCreated: "EVENT_TYPE_CREATE", nsjail.FileWritten: "EVENT_TYPE_WRITE", nsjail.FileRemoved: "EVENT_TYPE_REMOVE",
	nsjail.FileRenamed: "EVENT_TYPE_RENAME", nsjail.FileModeChanged: "EVENT_TYPE_CHMOD",
}

func (c *call) eventOf(request *watchRequest, event nsjail.FileEvent) *fileEvent {
	e := &fileEvent{Name: event.Name, Type: eventTypes[event.Op]}
	if request.IncludeEntry && event.Op != nsjail.FileRemoved && event.Op != nsjail.FileRenamed {
		if found, err := c.stat(&pathRequest{path.Join(absolute(request.Path), event.Name)}); err == nil {
			e.Entry = found.Entry
		}
	}
	return e
}

// A watchResponse has one of its fields.
type watchResponse struct {
	Start      *empty     `json:"start,omitempty"`
	Filesystem *fileEvent `json:"filesystem,omitempty"`
	KeepAlive  *empty     `json:"keepalive,omitempty"`
}

func (c *call) watchDir(request *watchRequest, send func(*watchResponse) error) error {
	watcher, err := c.box.Watch(c.ctx, absolute(request.Path), request.Recursive)
	if err != nil {
		return err
	}
	defer watcher.Close()
	defer context.AfterFunc(c.draining, func() { watcher.Close() })()
	send, stop := keepAlive(send, &watchResponse{KeepAlive: &empty{}})
	defer stop()
	for err = send(&watchResponse{Start: &empty{}}); err == nil; {
		var event nsjail.FileEvent
		if event, err = watcher.Next(); err == nil {
			err = send(&watchResponse{Filesystem: c.eventOf(request, event)})
		}
	}
	if c.draining.Err() != nil {
		return errDraining
	}
	return cmp.Or(c.ctx.Err(), watchError(err))
}

func watchError(err error) error { return invalid("the watch has ended: %.1000s", err) }

// A polledWatcher collects events until it is removed or its sandbox ends.
type polledWatcher struct {
	request *watchRequest
	watcher *nsjail.Watcher

	mu     sync.Mutex
	events []nsjail.FileEvent
	size   int
	err    error // why it has stopped
}

func (w *polledWatcher) collect() {
	defer w.watcher.Close()
	for w.keep(w.watcher.Next()) {
	}
}

func (w *polledWatcher) keep(event nsjail.FileEvent, err error) (more bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.size += eventOverhead + len(event.Name)
	switch {
	case err != nil:
		w.err = watchError(err)
	case w.size > maxUnpolled:
		w.err = invalid("the watch has ended: it had too many events between two polls")
	default:
		w.events = append(w.events, event)
	}
	return w.err == nil
}

// take returns the error only once the events before it have been taken.
func (w *polledWatcher) take() ([]nsjail.FileEvent, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	events := w.events
	w.events, w.size = nil, 0
	if events == nil {
		return nil, w.err
	}
	return events, nil
}

type watcherID struct {
	ID string `json:"watcherId"`
}

func (c *call) createWatcher(request *watchRequest) (*watcherID, error) {
	watcher, err := c.box.Watch(c.box.ctx, absolute(request.Path), request.Recursive)
	if err != nil {
		return nil, err
	}
	c.box.mu.Lock()
	defer c.box.mu.Unlock()
	if len(c.box.watchers) == maxPolledWatchers {
		watcher.Close()
		return nil, tooMany("a sandbox has at most %d watchers", maxPolledWatchers)
	}
	id, w := newID(), &polledWatcher{request: request, watcher: watcher}
	c.box.watchers[id] = w
	go w.collect()
	return &watcherID{id}, nil
}

func (box *sandbox) watcher(id string) (*polledWatcher, error) {
	box.mu.Lock()
	defer box.mu.Unlock()
	if w := box.watchers[id]; w != nil {
		return w, nil
	}
	return nil, notFound("there is no watcher %.100q", id)
}

type eventList struct {
	Events []*fileEvent `json:"events,omitempty"`
}

func (c *call) pollWatcher(request *watcherID) (*eventList, error) {
	w, err := c.box.watcher(request.ID)
	if err != nil {
		return nil, err
	}
	events, err := w.take()
	list := new(eventList)
	for _, event := range events {
		if err := c.budget.Reserve(entrySize(w.request.Path + event.Name)); err != nil {
			return nil, err
		}
		list.Events = append(list.Events, c.eventOf(w.request, event))
	}
	return list, err
}

func (c *call) removeWatcher(request *watcherID) (*empty, error) {
	w, err := c.box.watcher(request.ID)
	if err != nil {
		return nil, err
	}
	w.watcher.Close()
	c.box.mu.Lock()
	defer c.box.mu.Unlock()
	delete(c.box.watchers, request.ID)
	return &empty{}, nil
}
