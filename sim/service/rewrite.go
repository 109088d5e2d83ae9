package service

import (
	"slices"
	"strconv"

	"github.com/ebbretry/ebb/sim/yamldoc"
)

// Rewrite returns a scenario's file with the policies of changed, which is that
// scenario under other policies. The other calls, and the comments, stay as written.
func Rewrite(data []byte, changed *Scenario) ([]byte, error) {
	s, err := Parse(data)
	if err != nil {
		return nil, err
	}
	documents, err := yamldoc.Parse(data)
	if err != nil {
		return nil, err
	}
	places, before, after := callPlaces(place{Node: documents[0]}), s.Calls(), changed.Calls()
	if !slices.EqualFunc(before, after, func(a, b NamedCall) bool { return a.Name == b.Name }) {
		return nil, invalid("", "the file has other calls than the changed scenario")
	}
	var edits []yamldoc.Edit
	for i, call := range places {
		if after[i].Policy == before[i].Policy {
			continue
		}
		if call.Kind == yamldoc.Scalar {
			edits = append(edits, yamldoc.Edit{Path: call.path, Key: "service", Value: call.Text})
		}
		key := "policy"
		if written, ok := call.field(key); ok {
			key = written.path[len(written.path)-1]
		}
		edits = append(edits, yamldoc.Edit{Path: call.path, Key: key, Value: after[i].Policy.String()})
	}
	if len(edits) == 0 {
		return data, nil
	}
	return yamldoc.Rewrite(data, edits)
}

// place is a node, and the way to it as the file spells it.
type place struct {
	*yamldoc.Node
	path []string
}

// callPlaces finds the calls in the order of [Scenario.Calls].
func callPlaces(root place) (calls []place) {
	for _, section := range []string{"clients", "services"} {
		owners, _ := root.field(section)
		for _, owner := range owners.Fields {
			list, _ := owners.child(owner.Key, owner.Value).field("calls")
			for _, step := range list.items() {
				if group, ok := step.field("parallel"); ok {
					calls = append(calls, group.items()...)
				} else {
					calls = append(calls, step)
				}
			}
		}
	}
	return calls
}

func (p place) child(step string, node *yamldoc.Node) place {
	return place{node, append(slices.Clip(p.path), step)}
}

func (p place) field(key string) (place, bool) {
	for _, f := range p.Fields {
		if sameKey(f.Key, key) {
			return p.child(f.Key, f.Value), true
		}
	}
	return place{Node: new(yamldoc.Node)}, false
}

// items takes one item that stands alone for a list, as the parser does.
func (p place) items() (items []place) {
	if p.Kind == yamldoc.Map || p.Kind == yamldoc.Scalar {
		return []place{p}
	}
	for i, item := range p.Items {
		items = append(items, p.child(strconv.Itoa(i), item))
	}
	return items
}
