package httpapi

import (
	"context"
	"math"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// No label of the metrics takes its value from a client, so their number is bounded.
type metrics struct {
	handler        http.Handler
	requests, jobs *prometheus.CounterVec
	durations      *prometheus.HistogramVec
	waiting        prometheus.Gauge
}

func newMetrics(s *service) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(registry)
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "jaild_queue_jobs", Help: "Jobs in the queue, waiting or running on any machine."}, func() float64 {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		length, err := s.queue.Length(ctx)
		if err != nil {
			return math.NaN()
		}
		return float64(length)
	})
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "jaild_in_flight_bytes", Help: "Memory that is counted for requests and answers."}, func() float64 {
		return float64(s.memory.inUse())
	})
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "jaild_jobs_running", Help: "Jobs that this process is running."}, func() float64 {
		return float64(s.slots.busy())
	})
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "jaild_problem_cache_bytes", Help: "Disk that this process has taken for unpacked problems."}, func() float64 {
		if s.engine == nil {
			return 0
		}
		return float64(s.engine.ProblemCacheSize())
	})
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "jaild_workspaces", Help: "Workspaces that are alive in this process."}, func() float64 {
		if s.workspaces == nil {
			return 0
		}
		return float64(s.workspaces.Len())
	})
	return &metrics{
		handler:  promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8}),
		requests: add.NewCounterVec(prometheus.CounterOpts{Name: "jaild_requests_total", Help: "HTTP requests that were answered."}, []string{"route", "code"}),
		durations: add.NewHistogramVec(prometheus.HistogramOpts{
			Name: "jaild_request_duration_seconds", Help: "Time to answer an HTTP request.", Buckets: prometheus.ExponentialBuckets(0.001, 3, 11),
		}, []string{"route"}),
		jobs:    add.NewCounterVec(prometheus.CounterOpts{Name: "jaild_jobs_total", Help: "Jobs that this process ran."}, []string{"kind", "language", "status"}),
		waiting: add.NewGauge(prometheus.GaugeOpts{Name: "jaild_jobs_waiting", Help: "Jobs that wait for a turn in this process."}),
	}
}

// health answers 200 while this process can take work. A server cannot with a full
// store, but a worker can. A full queue is no fault: it empties as fast as jobs run.
func (c *requestContext) health() error {
	ctx, cancel := context.WithTimeout(c.ctx, briefWait)
	defer cancel()
	err := c.queue.CheckWritable()
	if err == nil && c.isServer() {
		err = c.queue.CheckRoom(ctx, 0)
	}
	if err != nil {
		return err
	}
	return c.replyText("ok\n")
}

func (c *requestContext) showMetrics() error {
	c.status = http.StatusOK
	c.metrics.handler.ServeHTTP(c.w, c.r)
	return nil
}
