package service_test

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jail/jail/integration/harness"
)

// A cluster is three nats-server processes on the loopback.
type cluster struct {
	url   string
	nodes [3]*process
	args  [3][]string
}

func startCluster(t *testing.T) *cluster {
	var addresses, routes []string
	c := new(cluster)
	for range c.nodes {
		addresses = append(addresses, fmt.Sprint("nats://127.0.0.1:", harness.FreePort(t)))
		routes = append(routes, fmt.Sprint("nats://127.0.0.1:", harness.FreePort(t)))
	}
	c.url = strings.Join(addresses, ",")
	for i := range c.nodes {
		c.args[i] = []string{
			"--jetstream", "--store_dir", t.TempDir(), "--addr", "127.0.0.1", "--port", portOf(addresses[i]), "--name", fmt.Sprint("node", i),
			"--cluster_name", "test", "--cluster", routes[i], "--routes", strings.Join(routes, ","),
		}
		c.startNode(t, i)
	}
	for _, node := range c.nodes {
		node.await(t, "metadata leader")
	}
	return c
}

func (c *cluster) startNode(t *testing.T, i int) {
	c.nodes[i] = launch(t, exec.Command(harness.Binary(t, "nats-server"), c.args[i]...))
	c.nodes[i].await(t, "Server is ready")
}

func portOf(url string) string { return url[strings.LastIndex(url, ":")+1:] }

func (p *process) pause(duration time.Duration) {
	p.signal(syscall.SIGSTOP)
	time.Sleep(duration)
	p.signal(syscall.SIGCONT)
}

// insist repeats a request while the answer is 503, as a client should.
func (d *daemon) insist(ctx context.Context, method, path string, body any) (answer, error) {
	for {
		a, err := try(d.request(ctx, method, path, body))
		if err != nil || a.status != 503 {
			return a, err
		}
		time.Sleep(100 * time.Millisecond)
	}
}

// poll reads a job or a submission until it is final. Any status but 200 and 503 is an error.
func (d *daemon) poll(ctx context.Context, path string, interval time.Duration) (answer, error) {
	for ; ; time.Sleep(interval) {
		a, err := d.insist(ctx, "GET", path, nil)
		if err != nil {
			return a, err
		} else if a.status != 200 {
			return a, fmt.Errorf("GET %s gave %d: %.200s", path, a.status, a.text)
		}
		if state, status := a.at("state"), a.at("status.id"); state != "queued" && state != "running" && status != 1.0 && status != 2.0 {
			return a, nil
		}
	}
}

// A node that wakes up answers from data that lags, if it is asked.
func TestL8PausedNodesLoseAndHideNothing(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	d := serve(t, "--nats", c.url, "--replicas", "3", "--concurrency", "8")
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	var pauses, clients sync.WaitGroup
	defer pauses.Wait()
	defer cancel()
	pauses.Go(func() {
		for i := 0; ctx.Err() == nil; i++ {
			c.nodes[i%len(c.nodes)].pause(100 * time.Millisecond)
		}
	})
	for client := range 16 {
		clients.Go(func() {
			for i := range 6 {
				stdin := fmt.Sprint(client, "/", i)
				if i == 3 {
					stdin += large // which goes to the object store, both ways
				}
				a, err := d.insist(ctx, "POST", "/v1/jobs", object{"execute": bash("cat", "stdin", stdin)})
				if err == nil && a.status == 202 {
					a, err = d.poll(ctx, fmt.Sprint("/v1/jobs/", a.at("id")), 20*time.Millisecond)
				}
				if err != nil || a.at("result.stdout") != stdin {
					t.Errorf("job %d of client %d: %v, %.200s", i, client, err, a.text)
					return
				}
			}
		})
	}
	clients.Wait()
}
