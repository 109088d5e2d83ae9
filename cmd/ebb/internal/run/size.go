package run

import (
	"errors"

	"github.com/docker/go-units"
)

// byteSize is a number of bytes, and a flag that takes one.
type byteSize int64

func (s *byteSize) Set(text string) error {
	size, err := units.RAMInBytes(text)
	if err != nil || size <= 0 || size > units.PiB {
		return errors.New("write a size above zero and up to 1PiB, such as 500MiB or 20GiB")
	}
	*s = byteSize(size)
	return nil
}

func (s byteSize) String() string { return units.BytesSize(float64(s)) }
func (byteSize) Type() string     { return "SIZE" }
