package traces

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"io"
	"math"
	"strconv"
	"time"
)

// A span that claims more than longestSpan has a broken clock.
const longestSpan = 24 * time.Hour

// latest bounds a time in nanoseconds, so that two can be added.
const latest = math.MaxInt64 / 2

var errZipkinV1 = errors.New("this is Zipkin's v1 format; ask Zipkin for /api/v2/traces")

// decoder reads every format with one walk. Their keys do not clash, so it never has to decide which it has.
type decoder struct {
	scanner
	set    *Set
	buffer *bufio.Reader

	// These are of the span or process that is being read.
	span       Span
	duration   time.Duration
	attributes attributes
	own        attributes // of a process that is named inside its span
	scratch    []byte

	processIDs                  map[string]Name // of the Jaeger trace that is being read
	ownProcesses                map[process]Name
	operations, services, peers nameCache
	traits                      map[Name]nameTraits
	lastState                   string // the latest trace state, which gave lastWeight
	lastWeight                  float32
}

func newDecoder(set *Set) *decoder {
	set.newProcess() // the one with no name
	return &decoder{
		set: set, buffer: bufio.NewReaderSize(nil, 1<<18), ownProcesses: map[process]Name{},
		operations: nameCache{}, services: nameCache{}, peers: nameCache{}, traits: map[Name]nameTraits{},
	}
}

// decode reads a stream of JSON values, and returns how many it read whole.
func (d *decoder) decode(source io.Reader) (values int, err error) {
	d.scanner = newScanner(source)
	d.processIDs = nil
	for d.reset(); ; values++ {
		d.value(0)
		if errors.Is(d.err, io.EOF) {
			return values, nil
		}
		if d.err != nil {
			return values, d.err
		}
	}
}

func (d *decoder) reset() {
	d.span, d.duration = Span{}, -1
	d.attributes.reset()
	d.own.reset()
}

// value reads a span, or anything that may hold spans. Those that name no process get the one given.
func (d *decoder) value(process Name) {
	if d.peek() == '[' {
		for range d.items() {
			d.value(process)
		}
		return
	}
	endsTrace := false
	for key := range d.fields() {
		switch string(key) {
		case "resourceSpans", "resource_spans", "batches":
			for range d.items() {
				d.value(d.set.newProcess())
			}
		case "data", "result", "trace", "spans", "scopeSpans", "scope_spans",
			"instrumentationLibrarySpans", "instrumentation_library_spans":
			d.value(process)
		case "resource":
			d.describe(process)
		case "processes":
			for id := range d.fields() {
				d.describe(d.processByID(id))
			}
			endsTrace = true
		default:
			d.spanField(key)
		}
	}
	if endsTrace {
		d.processIDs = nil
	}
	if d.span.Trace != 0 && d.span.ID != 0 && d.err == nil {
		d.finishSpan(process)
	}
	d.reset()
}

// spanField reads the value of one key into the current span, or skips it.
func (d *decoder) spanField(key []byte) {
	switch s := &d.span; string(key) {
	case "traceId", "traceID", "trace_id":
		s.Trace = d.id()
	case "spanId", "spanID", "span_id", "id":
		s.ID = d.id()
	case "parentSpanId", "parentSpanID", "parent_span_id", "parentId":
		s.Parent = cmp.Or(d.id(), s.Parent)
	case "references":
		d.references()
	case "name", "operationName":
		s.Operation = d.operations.name(&d.set.Names, d.text(), operationName)
	case "kind":
		d.attributes.set(spanKind, d.text())
	case "traceState", "trace_state":
		d.attributes.set(traceState, d.text())
	case "startTimeUnixNano", "start_time_unix_nano":
		s.Start = d.time(time.Nanosecond)
	case "endTimeUnixNano", "end_time_unix_nano":
		s.End = d.time(time.Nanosecond)
	case "startTime", "timestamp":
		s.Start = d.time(time.Microsecond)
	case "duration":
		d.duration = d.time(time.Microsecond)
	case "attributes", "tags":
		d.readAttributes(&d.attributes)
	case "status":
		d.field("code", statusCode)
	case "remoteEndpoint":
		d.field("serviceName", remoteEndpoint)
	case "processID":
		s.Service = d.processByID(d.text())
	case "process", "localEndpoint":
		d.readProcess()
	case "binaryAnnotations":
		d.err = errZipkinV1
	default:
		d.skip()
	}
}

// field takes one field of an object as an attribute of the span.
func (d *decoder) field(name string, as attribute) {
	for key := range d.fields() {
		if string(key) == name {
			d.attributes.set(as, d.text())
		} else {
			d.skip()
		}
	}
}

// references takes the first that is a CHILD_OF as the parent, or else the first.
func (d *decoder) references() {
	for range d.items() {
		id, follows := uint64(0), false
		for key := range d.fields() {
			switch string(key) {
			case "spanID":
				id = d.id()
			case "refType":
				follows = string(d.text()) == "FOLLOWS_FROM"
			default:
				d.skip()
			}
		}
		if s := &d.span; s.Parent == 0 || s.Follows && !follows {
			s.Parent, s.Follows = id, follows
		}
	}
}

// id gives one hash to an id in hex or base64, with or without its leading zeros.
func (d *decoder) id() uint64 {
	id := d.text()
	if bytes.HasSuffix(id, []byte("=")) {
		if raw, err := base64.StdEncoding.AppendDecode(nil, id); err == nil {
			id = hex.AppendEncode(nil, raw)
		}
	}
	return d.hexID(id)
}

func (d *decoder) hexID(id []byte) uint64 {
	d.scratch = d.scratch[:0]
	for _, b := range bytes.TrimLeft(id, "0") {
		d.scratch = append(d.scratch, b|0x20) // in lower case
	}
	return hash(d.scratch)
}

// time reads a time that is counted in the unit. It is negative if the value is no time.
func (d *decoder) time(unit time.Duration) time.Duration {
	text := d.text()
	if n, err := strconv.ParseInt(string(text), 10, 64); err == nil && n >= 0 && n < latest/int64(unit) {
		return time.Duration(n) * unit
	}
	if n, err := strconv.ParseFloat(string(text), 64); err == nil && n >= 0 && n*float64(unit) < latest {
		return time.Duration(n * float64(unit))
	}
	return -1
}

// processByID returns the process that a Jaeger trace knows by this id. It may be described only later.
func (d *decoder) processByID(id []byte) Name {
	process, known := d.processIDs[string(id)]
	if !known {
		if d.processIDs == nil {
			d.processIDs = map[string]Name{}
		}
		process = d.set.newProcess()
		d.processIDs[string(id)] = process
	}
	return process
}

// readProcess reads an OTLP resource, a Jaeger process or a Zipkin endpoint.
func (d *decoder) readProcess() {
	for key := range d.fields() {
		switch string(key) {
		case "serviceName":
			d.own.set(ownService, d.text())
		case "ipv4", "ipv6":
			d.own.set(hostAddress, d.text())
		case "attributes", "tags":
			d.readAttributes(&d.own)
		default:
			d.skip()
		}
	}
}

// ownProcess returns the process that readProcess has read.
func (d *decoder) ownProcess() process {
	return process{
		service: d.services.name(&d.set.Names, d.own[ownService], serviceName),
		// The processes of one pod or host take their requests from one queue, as gunicorn's do.
		instance: uint32(hash(d.own.first(podName, ownHost, instanceID, hostAddress))),
	}
}

// describe reads the description of a process that spans refer to.
func (d *decoder) describe(process Name) {
	d.readProcess()
	if process != 0 {
		d.set.processes[process] = d.ownProcess()
	}
	d.own.reset()
}

// finishSpan adds the current span to the set, unless its times are unusable.
func (d *decoder) finishSpan(process Name) {
	s := &d.span
	if d.duration >= 0 {
		s.End = s.Start + d.duration
	}
	d.set.Read++
	if s.Start <= 0 || s.End < s.Start || s.Duration() > longestSpan {
		d.set.Untimed++
		return
	}
	if len(d.own[ownService]) > 0 {
		// Zipkin has no place for a resource's attributes but the tags.
		for _, which := range []attribute{instanceID, podName, ownHost} {
			if len(d.own[which]) == 0 {
				d.own.set(which, d.attributes[which])
			}
		}
		process = d.processName(d.ownProcess())
	}
	s.Service = cmp.Or(s.Service, process)
	d.applyAttributes()
	d.set.add(*s)
}
