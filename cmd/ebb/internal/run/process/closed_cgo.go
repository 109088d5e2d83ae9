//go:build unix && cgo

package process

// Go's runtime puts /dev/null in the place of a standard stream that is closed, so
// output into it would be lost and called a success. Only a C constructor runs earlier.
// It opens /dev/null the wrong way round, so that each use fails as it would have.

/*
#include <fcntl.h>

__attribute__((constructor)) static void keep_closed_streams_unusable(void) {
	for (int fd = 0; fd <= 2; fd++) {
		if (fcntl(fd, F_GETFD) < 0) {
			open("/dev/null", fd == 0 ? O_WRONLY : O_RDONLY);
		}
	}
}
*/
import "C"
