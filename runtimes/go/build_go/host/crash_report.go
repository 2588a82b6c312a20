//go:build go1.23
// +build go1.23

package troupehost

import (
	"os"
	"runtime/debug"
)

// reportCrashesTo copies a fatal panic's trace to file, or with nil stops doing so.
func reportCrashesTo(file *os.File) {
	check(debug.SetCrashOutput(file, debug.CrashOptions{}))
}
