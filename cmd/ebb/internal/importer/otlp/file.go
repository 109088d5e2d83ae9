package otlp

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/ebbretry/ebb/cmd/ebb/internal/importer/traces"
)

const (
	zstdMagic = "\x28\xb5\x2f\xfd"
	// These are the tags of fields 1 and 2, where they hold a message. A batch is a list in field 1.
	firstTag, secondTag = 0x0a, 0x12
)

var errCompression = errors.New("its compression is broken, or is not of the kind that it claims")

// ReadFile is a [traces.Format] that tells these apart by their first bytes:
//
//   - What the collector's file exporter writes with format: proto, or with compression: zstd. Each batch follows
//     its length, in four bytes with the highest first. A batch is protobuf or JSON, and may be compressed.
//   - A request's body in protobuf, or several of them end to end.
//   - JSON.
//
// Any of them may be compressed as a whole with zstd, as under the exporter's nativeCompression feature gate.
func ReadFile(into *traces.Recorder, file io.Reader) (batches int, err error) {
	source := bufio.NewReader(file)
	if magic, _ := source.Peek(len(zstdMagic)); string(magic) == zstdMagic {
		unpacked := newZstdReader(source)
		defer unpacked.Close()
		source = bufio.NewReader(unpacked)
	}
	switch head, _ := source.Peek(512); {
	case len(head) > 0 && bytes.Count(head, []byte{0}) == len(head):
		return 0, nil // it would pass for empty batches, and be read to its end four bytes at a time
	case len(head) > 4 && head[0] < '\t' && bytes.IndexByte([]byte{firstTag, '{', zstdMagic[0], 0}, head[4]) >= 0:
		return readBatches(into, source, nextFramed)
	// The first tag is also a newline, but JSON cannot hold the second.
	case len(head) > 0 && head[0] == firstTag && bytes.IndexByte(head, secondTag) >= 0:
		return readBatches(into, source, nextResource)
	}
	return into.ReadJSON(source)
}

// readBatches adds each batch that next returns, until that gives io.EOF.
func readBatches(
	into *traces.Recorder, source *bufio.Reader, next func(*bufio.Reader) ([]byte, error),
) (batches int, err error) {
	unpacker := newZstdReader(nil)
	defer unpacker.Close()
	for ; ; batches++ {
		batch, err := next(source)
		if errors.Is(err, io.EOF) {
			return batches, nil
		}
		if err == nil {
			err = addStored(into, batch, unpacker)
		}
		switch {
		case batches == 0 && err != nil && !isRecognized(batch):
			return 0, nil // it only began as such a file does, and so holds no trace
		case err != nil:
			return batches, fmt.Errorf("batch %d: %w", batches+1, err)
		}
	}
}

// isRecognized reports whether bytes begin as a batch does: JSON, zstd, or protobuf with a resource or a scope.
func isRecognized(batch []byte) bool {
	if bytes.HasPrefix(batch, []byte(`{"resource`)) || bytes.HasPrefix(batch, []byte(zstdMagic)) {
		return true
	}
	if len(batch) == 0 || batch[0] != firstTag {
		return false
	}
	_, size := binary.Uvarint(batch[1:])
	return size > 0 && len(batch) > 1+size && (batch[1+size] == firstTag || batch[1+size] == secondTag)
}

// addStored records one batch of a file, and passes over one of logs or metrics.
func addStored(into *traces.Recorder, batch []byte, unpacker *zstd.Decoder) (err error) {
	if bytes.HasPrefix(batch, []byte(zstdMagic)) {
		if unpacker.Reset(bytes.NewReader(batch)) != nil {
			return errCompression
		}
		batch, err = readBounded(unpacker, largestStored)
		if err != nil {
			return err
		}
	}
	if bytes.HasPrefix(batch, []byte("{")) {
		_, err = addJSON(into, batch)
		return err
	}
	if isOtherSignal(batch) {
		return nil
	}
	_, err = addProtobuf(into, batch)
	return err
}

// nextFramed reads a batch that follows its length.
func nextFramed(source *bufio.Reader) ([]byte, error) {
	var length uint32
	if err := binary.Read(source, binary.BigEndian, &length); err != nil {
		return nil, err
	}
	return readExactly(source, uint64(length))
}

// nextResource reads one resource's spans from a request's body, which alone are a batch too.
func nextResource(source *bufio.Reader) ([]byte, error) {
	head, err := source.Peek(1 + binary.MaxVarintLen64)
	if len(head) == 0 {
		return nil, err
	}
	length, size := protowire.ConsumeVarint(head[1:])
	switch {
	case head[0] != firstTag:
		return nil, errProtobuf
	case size < 0:
		return nil, io.ErrUnexpectedEOF
	}
	return readExactly(source, uint64(1+size)+min(length, largestStored))
}

// readExactly reads a batch of a known length. With an error, it returns the batch's start.
func readExactly(source *bufio.Reader, length uint64) ([]byte, error) {
	if length > largestStored {
		head, _ := source.Peek(16)
		return head, errTooLarge
	}
	batch := make([]byte, length)
	n, err := io.ReadFull(source, batch)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return batch[:n], err
}

// readBounded reads all that a decompressor gives, unless that is more than the limit.
func readBounded(unpacked io.Reader, limit int) ([]byte, error) {
	batch, err := io.ReadAll(io.LimitReader(unpacked, int64(limit)+1))
	switch {
	case err != nil:
		return nil, errCompression
	case len(batch) > limit:
		return nil, errTooLarge
	}
	return batch, nil
}

// newZstdReader starts no goroutine, and takes no more memory than the zstd command does by default.
func newZstdReader(source io.Reader) *zstd.Decoder {
	// Only an option that is out of range gives an error.
	reader, _ := zstd.NewReader(source, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
	return reader
}
