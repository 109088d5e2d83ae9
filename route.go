package ebb

import "github.com/ebbretry/ebb/internal/route"

// Route is a kind of request, for [Call.ReportRoute]. Set either Name, or Method and Path.
type Route struct {
	// Name is one that the program chose, such as a gRPC method. It may appear in logs and metrics.
	Name string
	// Method and Path are those of an HTTP request. The ids are taken out of the path,
	// and its other words are shown only once they are known to be a pattern.
	Method, Path string
}

func (r Route) internal() route.Route {
	if r.Name != "" {
		return route.Named(r.Name)
	}
	return route.Of(r.Method, r.Path)
}
