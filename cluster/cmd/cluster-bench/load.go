package main

import (
	"fmt"
	"log"
	"slices"
	"sync"
	"time"
)

const smallValue = "0123456789abcdef0123456789abcdef"

// sample is the requests that ended within a measured period.
type sample struct {
	Period    time.Duration
	Latencies []time.Duration
}

// drive keeps a number of requests in flight.
func drive(workers int, warmup, period time.Duration, request func() error) sample {
	result := sample{Period: period}
	start := time.Now().Add(warmup)
	var mutex sync.Mutex
	var group sync.WaitGroup
	for range workers {
		group.Go(func() {
			var latencies []time.Duration
			for sent := time.Now(); sent.Sub(start) < period; sent = time.Now() {
				if err := request(); err != nil {
					log.Fatal("a request failed: ", err)
				}
				if since := time.Since(start); since >= 0 && since < period {
					latencies = append(latencies, time.Since(sent))
				}
			}
			mutex.Lock()
			defer mutex.Unlock()
			result.Latencies = append(result.Latencies, latencies...)
		})
	}
	group.Wait()
	return result
}

func (s *sample) extend(later sample) {
	s.Period += later.Period
	s.Latencies = append(s.Latencies, later.Latencies...)
}

func (s sample) rate() float64 { return float64(len(s.Latencies)) / s.Period.Seconds() }

func (s sample) quantile(fraction float64) time.Duration {
	if len(s.Latencies) == 0 {
		log.Fatal("no request ended within the period")
	}
	slices.Sort(s.Latencies)
	return s.Latencies[int(fraction*float64(len(s.Latencies)-1))]
}

func (s sample) print(name string) sample {
	milliseconds := func(fraction float64) float64 { return s.quantile(fraction).Seconds() * 1000 }
	fmt.Printf("%-44s %8.0f requests/s   median %6.2f ms   p99 %6.1f ms   worst %6.0f ms\n",
		name, s.rate(), milliseconds(0.5), milliseconds(0.99), milliseconds(1))
	return s
}
