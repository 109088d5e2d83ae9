package infer

// An operation needs fewestForwarded requests to show that it is a proxy's.
const fewestForwarded = 10

// An operation is a proxy's if a share of mostlyForwarded of its requests make just one call.
const mostlyForwarded = 0.9

// forwarded is the last attempt of the request's only call, if the service behind recorded that.
func (r *request) forwarded() *request {
	if count(r.calls, func(c *request) bool { return !c.isRetry }) != 1 || !r.calls[0].last().isWhole() {
		return nil
	}
	return r.calls[0].last()
}

// nameByRoute names a proxy's requests after where they went, since it may give them all one name of its own.
func (s *system) nameByRoute() {
	all, waiting := groupBy(filter(s.requests, (*request).isWhole), endpointOf), map[endpoint][]*request{}
	for _, requests := range all {
		waiting[endpointOf(requests[0])] = requests
	}
	var name func(endpoint)
	name = func(e endpoint) {
		requests := waiting[e]
		delete(waiting, e)
		passedOn := filter(requests, func(r *request) bool { return r.forwarded() != nil })
		if len(requests) < fewestForwarded || float64(len(passedOn)) < mostlyForwarded*float64(len(requests)) {
			return
		}
		for _, r := range passedOn {
			name(endpointOf(r.forwarded())) // which may be another proxy
		}
		routes := groupBy(passedOn, func(r *request) endpoint {
			return endpoint{r.forwarded().service, r.forwarded().operation}
		})
		for i := 0; i < len(routes) && len(routes) > 1; i++ {
			to, same := routes[i][0].forwarded(), routes[i]
			route := to.operation
			if route == to.span.Operation {
				route = s.set.Intern(s.set.Text(to.service) + " " + s.set.Text(route))
			}
			if i == 0 { // those that got no further go with the busiest route
				same = requests
			}
			for _, r := range same {
				r.operation = route
			}
		}
	}
	for _, requests := range all {
		name(endpointOf(requests[0]))
	}
}
