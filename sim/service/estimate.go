package service

import "slices"

// flow is what the scenario's first attempts would do if nothing queued or failed.
type flow struct {
	*Scenario
	index map[string]int
	costs map[string]cost // of one request, by service
	order []string        // each service comes after those that it calls
}

// cost is that of a request, or of a list of calls, with all that follows from it.
type cost struct {
	requests float64
	seconds  float64
	capacity float64 // how many of it a second the services' own work allows
}

// flow takes a scenario with its defaults filled in.
func (s *Scenario) flow() *flow {
	return &flow{Scenario: s, index: s.serviceIndex(), costs: map[string]cost{}}
}

// perJob is how often one job makes the call, on average.
func (c Call) perJob() float64 {
	n := c.Share * float64(c.Times)
	if c.Cache != nil {
		n *= 1 - c.Cache.Hit
	}
	return n
}

func (f *flow) ofRequest(name string) cost {
	c, known := f.costs[name]
	if !known {
		service := &f.Services[f.index[name]]
		c = f.ofCalls(service.Calls)
		c.requests++
		c.seconds += service.Work.Mean.Seconds()
		c.capacity = min(c.capacity, float64(service.Workers)*float64(service.mostReplicas())/service.Work.Mean.Seconds())
		f.costs[name], f.order = c, append(f.order, name)
	}
	return c
}

// ofCalls takes a parallel group to last as long as its slowest call does on average.
func (f *flow) ofCalls(calls []Call) cost {
	total := cost{capacity: maxRate}
	for step := range inSteps(calls) {
		var longest float64
		for _, call := range step {
			c, n := f.ofRequest(call.Service), call.perJob()
			total.requests += n * c.requests
			total.capacity = min(total.capacity, c.capacity/n)
			if call.Parallel != 0 {
				n = min(n, 1)
			}
			longest = max(longest, n*(c.seconds+2*call.Latency.Seconds()))
		}
		total.seconds += longest
	}
	return total
}

// Requests estimates the requests in one run of a valid scenario, before any retry.
func (s *Scenario) Requests() float64 { return s.withDefaults().flow().requests() }

func (f *flow) requests() (requests float64) {
	for _, client := range f.Clients {
		c, rate := f.ofCalls(client.Calls), client.Rate
		if client.Users > 0 {
			rate = min(float64(client.Users)/(client.Think.Mean.Seconds()+c.seconds), c.capacity)
		}
		seconds := f.Duration.Seconds()
		for _, fault := range f.Faults {
			if fault.Kind == Surge && fault.Client == client.Name {
				seconds += max(0, fault.Factor-1) * min(fault.For, f.Duration-fault.At).Seconds()
			}
		}
		// A call that a share or a cache spares from any request must still be played.
		requests += (rate*seconds + float64(client.Batch+client.Users)) * max(1, c.requests)
	}
	for _, service := range f.Services {
		if check := service.Readiness; check != nil {
			requests += float64(service.mostReplicas()) * float64(f.Duration) / float64(check.Every)
		}
		if scale := service.Autoscale; scale != nil {
			requests += float64(f.Duration) / float64(scale.Every)
		}
	}
	return requests
}

// Utilization estimates the share of its capacity that first attempts ask of a valid
// scenario's busiest service. A worker counts as busy while it waits for its calls.
func (s *Scenario) Utilization() (highest float64) {
	f := s.withDefaults().flow()
	arrivals := map[string]float64{}
	send := func(rate float64, calls []Call) {
		for _, call := range calls {
			arrivals[call.Service] += rate * call.perJob()
		}
	}
	for _, c := range f.Clients {
		if cycle := c.Think.Mean.Seconds() + f.ofCalls(c.Calls).seconds; cycle > 0 {
			send(float64(c.Users)/cycle, c.Calls)
		}
		send(c.Rate, c.Calls)
	}
	for _, name := range slices.Backward(f.order) {
		service := f.Services[f.index[name]]
		send(arrivals[name], service.Calls)
		highest = max(highest, arrivals[name]*f.costs[name].seconds/float64(service.Workers*service.Replicas))
		if service.Limit > 0 {
			highest = max(highest, arrivals[name]/service.Limit)
		}
	}
	return highest
}
