//go:build !unix

package fetch

import "math"

// descriptorLimit is how many files and sockets the process may have open.
func descriptorLimit() int { return math.MaxInt32 }
