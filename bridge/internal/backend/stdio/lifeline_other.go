//go:build unix && !linux

package stdio

import "os"

// killOnHangUp needs Linux. Elsewhere a server outlives a bridge that was killed
// outright, unless it exits when its input ends, as MCP asks of it.
func killOnHangUp(*os.File, int) {}
