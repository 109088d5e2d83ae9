package sim

import "errors"

// ErrLimit is wrapped by the error of a run that was refused, or stopped, for its size.
var ErrLimit = errors.New("work limit")
