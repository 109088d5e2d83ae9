package service

import (
	"cmp"
	"time"

	"github.com/ebbretry/ebb/internal/suggest"
	"github.com/ebbretry/ebb/internal/units"
)

func (v validator) fault(path string, f Fault) error {
	shortest := time.Duration(1)
	if f.Kind == Flush {
		shortest = 0
	}
	err := cmp.Or(
		oneOf(path+".kind", "kind", f.Kind, faultKinds),
		timeWithin(path+".at", f.At, 0),
		timeWithin(path+".for", f.For, shortest),
	)
	switch {
	case err != nil:
		return err
	case f.At >= v.Duration:
		return invalid(path+".at", "%s is not before the end of the scenario, at %s",
			units.FormatDuration(f.At), units.FormatDuration(v.Duration))
	case f.Kind == Surge:
		return cmp.Or(f.validateStrength(path), v.faultClient(path, f))
	}
	return cmp.Or(f.validateStrength(path), v.faultService(path, f))
}

// validateStrength checks that the fault has the share or the factor that its kind takes, and no other.
func (f Fault) validateStrength(path string) error {
	takesShare := f.Kind == Errors || f.Kind == Lose
	takesFactor := f.Kind == Slow || f.Kind == Surge
	switch {
	case !takesShare && f.Share != 0:
		return invalid(path+".share", "%s takes no share; errors and lose do", f.Kind)
	case !takesFactor && f.Factor != 0:
		return invalid(path+".factor", "%s takes no factor; slow and surge do", f.Kind)
	case takesFactor && !(f.Factor > 0 && f.Factor <= maxFactor):
		return invalid(path+".factor", "%s needs a factor above 0 and at most %d, such as 3", f.Kind, maxFactor)
	}
	return shareWithin(path+".share", f.Share)
}

// faultService checks what a fault of a service happens to.
func (v validator) faultService(path string, f Fault) error {
	if f.Client != "" || f.Service == "" {
		return invalid(path, "%s happens to a service; only surge happens to a client", f.Kind)
	}
	if err := v.knownService(path+".service", f.Service); err != nil {
		return err
	}
	if f.Route != "" {
		if err := v.knownRoute(path, f.Service, f.Route); err != nil {
			return err
		}
	}
	service := &v.Services[v.index[f.Service]]
	switch {
	case f.Replica < 0 || f.Replica > service.Replicas:
		return invalid(path+".replica", "%s has only %d", f.Service, service.Replicas)
	case f.Kind == Flush && f.Replica != 0:
		return invalid(path+".replica", "flush takes no replica; a cache stands in front of them all")
	case f.Kind == Flush && !v.hasCache(f):
		return invalid(path+".service", "no call to %s has a cache to flush", RouteName(f.Service, f.Route))
	}
	return nil
}

// hasCache reports whether a cache stands in front of the fault's route, or of any if it names none.
func (v validator) hasCache(f Fault) bool {
	service := v.index[f.Service]
	for i, r := range v.Services[service].AllRoutes() {
		if v.cached[routeID{service, i}] && (f.Route == "" || f.Route == r.Name) {
			return true
		}
	}
	return false
}

// faultClient checks what a surge happens to.
func (v validator) faultClient(path string, f Fault) error {
	i := v.clientIndex(f.Client)
	switch {
	case f.Service != "" || f.Route != "" || f.Replica != 0 || f.Client == "":
		return invalid(path, "surge happens to a client, not to a service")
	case i < 0:
		return at(path+".client", suggest.Unknown("client", f.Client, v.clientNames()))
	case v.Clients[i].Rate == 0 && v.Clients[i].Think.Mean == 0:
		return invalid(path+".client", "a surge needs a client with a rate, or users who think")
	}
	return nil
}
