package otlp

import (
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/ebbretry/ebb/cmd/ebb/internal/importer/traces"
)

// pruner copies an encoded batch without the parts that ebb does not read, which would take most of the decoder's time.
// It also refuses a batch that would take too much memory, and mends text that is not UTF-8, for which the decoder
// would refuse every span of the batch.
type pruner struct {
	kept     []byte
	messages int
}

// copyFields copies the fields of one message.
func (p *pruner) copyFields(kind protoreflect.MessageDescriptor, data []byte) error {
	fields := kind.Fields()
	for len(data) > 0 {
		f, rest, ok := nextField(data)
		if !ok {
			return errProtobuf
		}
		switch known := fields.ByNumber(f.number); {
		case known == nil:
		case known.Kind() != protoreflect.MessageKind:
			p.kept = append(p.kept, data[:len(data)-len(rest)]...)
			if known.Kind() == protoreflect.StringKind {
				mendText(p.kept[len(p.kept)-len(f.content):])
			}
		case f.encoding == protowire.BytesType && isRead(known.Message(), f.content):
			if err := p.copyMessage(known.Message(), f); err != nil {
				return err
			}
		}
		data = rest
	}
	return nil
}

// copyMessage copies a field that holds a message. Its new length is known only afterwards,
// and so is written as a varint that is padded to four bytes, which is enough for 256 MiB.
func (p *pruner) copyMessage(kind protoreflect.MessageDescriptor, f field) error {
	p.messages++
	if p.messages > mostMessages {
		return errTooLarge
	}
	const more = 0x80 // marks each byte of a varint but the last
	p.kept = append(protowire.AppendTag(p.kept, f.number, f.encoding), more, more, more, 0)
	start := len(p.kept)
	err := p.copyFields(kind, f.content)
	length := len(p.kept) - start
	for i := range 4 {
		p.kept[start-4+i] |= byte(length>>(7*i)) &^ more
	}
	return err
}

// isRead is false for events, links, most attributes, and values that nest. So what is read has a bounded depth.
func isRead(kind protoreflect.MessageDescriptor, message []byte) bool {
	switch kind.Name() {
	case "ResourceSpans", "Resource", "ScopeSpans", "Span", "Status", "AnyValue":
		return true
	case "KeyValue":
		key, _ := firstField(message, 1)
		return traces.ReadsAttribute(key.content)
	}
	return false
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
		if !found {
			return field{}, false
		}
		if f.number == number {
			return f, true
		}
	}
}

// isOtherSignal reports whether a batch holds logs or metrics. Every signal nests its records in the same way,
// and nothing names the signal. But only a span has ids in fields 1 and 2, or 64 fixed bits, its start, in field 7.
func isOtherSignal(batch []byte) bool {
	resource, _ := firstField(batch, 1)
	scope, _ := firstField(resource.content, 2)
	record, hasRecord := firstField(scope.content, 2)
	trace, _ := firstField(record.content, 1)
	id, _ := firstField(record.content, 2)
	start, _ := firstField(record.content, 7)
	isSpan := len(trace.content) == 16 && len(id.content) == 8 || start.encoding == protowire.Fixed64Type
	return hasRecord && !isSpan
}
