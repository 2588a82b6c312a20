//go:build !go1.23
// +build !go1.23

package troupehost

import "os"

// Before Go 1.23, a fatal panic's trace can go only to the log.
func reportCrashesTo(*os.File) {}
