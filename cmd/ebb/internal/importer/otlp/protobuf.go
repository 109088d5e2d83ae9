// Package otlp receives OTLP over HTTP, and reads the binary files of the OpenTelemetry Collector.
//
// It stands apart from package traces so that the lab's WebAssembly carries neither protobuf nor zstd.
// None of its errors quotes its input, which may hold secrets.
package otlp

import (
	"errors"
	"fmt"
	"strconv"
	"unicode/utf8"

	commonpb "go.opentelemetry.io/proto/slim/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/slim/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/ebbretry/ebb/cmd/ebb/internal/importer/traces"
)

const (
	// These are the most bytes of a batch, both compressed and not. A request's is what the specification recommends.
	// A file's is higher, since it is too late to ask for smaller batches.
	largestRequest = 20 << 20
	largestStored  = 64 << 20
	// mostMessages bounds the memory of a decoded batch, since an empty span takes 2 bytes on the wire and 300 after.
	mostMessages = 2_000_000
	// deepestMessage bounds the nesting of attributes.
	deepestMessage = 200
)

var (
	errTooLarge = fmt.Errorf("a batch may have %d MiB in a request, %d MiB in a file, and %d protobuf messages; "+
		"make batches smaller, as with the collector's send_batch_max_size",
		largestRequest>>20, largestStored>>20, mostMessages)
	errProtobuf = errors.New("a batch is not valid OTLP protobuf")
)

// addProtobuf records an ExportTraceServiceRequest, which is encoded as a TracesData is. It returns the number
// of spans in it, usable or not. After an error it has recorded nothing. It may change data.
func addProtobuf(into *traces.Recorder, data []byte) (spans int, err error) {
	var batch tracepb.TracesData
	var check wireCheck
	if err := check.message(batch.ProtoReflect().Descriptor(), data, 0); err != nil {
		return 0, err
	}
	if err := (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(data, &batch); err != nil {
		return 0, errProtobuf
	}
	for _, resource := range batch.GetResourceSpans() {
		process := into.Process(asText(resource.GetResource().GetAttributes()))
		for _, scope := range resource.GetScopeSpans() {
			spans += len(scope.GetSpans())
			for _, span := range scope.GetSpans() {
				into.Add(process, traces.Decoded{
					Trace: span.GetTraceId(), ID: span.GetSpanId(), Parent: span.GetParentSpanId(),
					Name: span.GetName(), Kind: int32(span.GetKind()), Status: int32(span.GetStatus().GetCode()),
					Start: span.GetStartTimeUnixNano(), End: span.GetEndTimeUnixNano(),
					Attributes: asText(span.GetAttributes()),
				})
			}
		}
	}
	return spans, nil
}

// asText writes each value as JSON would. A list, a map or bytes is empty.
func asText(attributes []*commonpb.KeyValue) traces.Attributes {
	return func(yield func(string, []byte) bool) {
		text := make([]byte, 0, 64)
		for _, attribute := range attributes {
			text = text[:0]
			switch value := attribute.GetValue().GetValue().(type) {
			case *commonpb.AnyValue_StringValue:
				text = append(text, value.StringValue...)
			case *commonpb.AnyValue_IntValue:
				text = strconv.AppendInt(text, value.IntValue, 10)
			case *commonpb.AnyValue_DoubleValue:
				text = strconv.AppendFloat(text, value.DoubleValue, 'f', -1, 64)
			case *commonpb.AnyValue_BoolValue:
				text = strconv.AppendBool(text, value.BoolValue)
			}
			if !yield(attribute.GetKey(), text) {
				return
			}
		}
	}
}

// wireCheck goes through a batch before it is decoded. It refuses one that would take too much memory, and mends
// text that is not UTF-8, for which the decoder would refuse every span of the batch.
type wireCheck struct{ messages int }

func (c *wireCheck) message(kind protoreflect.MessageDescriptor, data []byte, depth int) error {
	c.messages++
	if c.messages > mostMessages {
		return errTooLarge
	}
	fields := kind.Fields()
	for len(data) > 0 {
		f, rest, ok := nextField(data)
		if !ok || depth > deepestMessage {
			return errProtobuf
		}
		data = rest
		switch known := fields.ByNumber(f.number); {
		case known == nil || f.encoding != protowire.BytesType:
		case known.Kind() == protoreflect.StringKind:
			mendText(f.content)
		case known.Kind() == protoreflect.MessageKind:
			if err := c.message(known.Message(), f.content, depth+1); err != nil {
				return err
			}
		}
	}
	return nil
}

// mendText overwrites each byte that is not part of valid UTF-8.
func mendText(text []byte) {
	if utf8.Valid(text) {
		return
	}
	for len(text) > 0 {
		char, size := utf8.DecodeRune(text)
		if char == utf8.RuneError && size == 1 {
			text[0] = '_'
		}
		text = text[size:]
	}
}

// field is one field of an encoded message. Only text, bytes and messages have content.
type field struct {
	number   protowire.Number
	encoding protowire.Type
	content  []byte
}

func nextField(data []byte) (f field, rest []byte, ok bool) {
	var size int
	f.number, f.encoding, size = protowire.ConsumeTag(data)
	if size < 0 {
		return f, nil, false
	}
	data = data[size:]
	if f.encoding == protowire.BytesType {
		f.content, size = protowire.ConsumeBytes(data)
	} else {
		size = protowire.ConsumeFieldValue(f.number, f.encoding, data)
	}
	return f, data[max(size, 0):], size >= 0
}

// firstField returns the first field of a message that has this number.
func firstField(data []byte, number protowire.Number) (f field, found bool) {
	for {
		f, data, found = nextField(data)
		if !found || f.number == number {
			return f, found
		}
	}
}

// isOtherSignal reports whether a batch holds logs or metrics. Every signal nests its records in the same way,
// and nothing names the signal. But only a span's field 7, its start, is a fixed 64 bits.
func isOtherSignal(batch []byte) bool {
	resource, _ := firstField(batch, 1)
	scope, _ := firstField(resource.content, 2)
	record, hasRecord := firstField(scope.content, 2)
	start, hasStart := firstField(record.content, 7)
	return hasRecord && (!hasStart || start.encoding != protowire.Fixed64Type)
}
