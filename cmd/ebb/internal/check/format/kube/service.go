package kube

import (
	"slices"

	"github.com/ebbretry/ebb/cmd/ebb/internal/check/reader"
)

// ServiceFormat collects the Services, for FindServices.
var ServiceFormat = reader.Format{Read: readService}

type services map[Ref][]reader.Value

func readService(doc reader.Value) bool {
	if Is(doc, CoreGroup, "Service") {
		all, ref := reader.SharedMap[services](doc.Run), RefOf(doc)
		all[ref] = append(all[ref], doc)
		doc.File.Supporting = true
	}
	return false
}

// FindServices returns the declarations of a Service that are nearest to a value. Call it after all files are read.
func FindServices(from reader.Value, ref Ref) []reader.Value {
	return reader.Nearest(from.Path, reader.SharedMap[services](from.Run)[ref])
}

// retriedNames has the names of the routes, gateways and Services to which some other object gives retries.
type retriedNames map[string]bool

// AnyName stands for every name, where the files do not say what an object applies to.
const AnyName = "*"

// GiveRetries records that some object gives retries to the route, gateway or Service with a name.
// A route that has none of its own is then not counted as one that makes no retries.
func GiveRetries(run *reader.Run, name string) { reader.SharedMap[retriedNames](run)[name] = true }

// GetsRetries reports whether GiveRetries has been called for one of the names. Call it after all files are read.
func GetsRetries(run *reader.Run, names ...string) bool {
	retried := reader.SharedMap[retriedNames](run)
	return retried[AnyName] || slices.ContainsFunc(names, func(name string) bool { return retried[name] })
}
