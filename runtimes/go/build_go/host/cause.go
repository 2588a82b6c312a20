package troupehost

import (
	"fmt"
	"net/http"
	"net/url"
	"runtime"
	"runtime/debug"
	"strings"
)

const (
	causeHeader        = "X-Troupe-Cause"
	maxCauseCharacters = 300
	maxFrames          = 100
)

// tellCause tells the node of a panic. Call it while the stack still has the panic's frames.
func tellCause(header http.Header, cause interface{}) {
	message := strings.SplitN(fmt.Sprint(cause), "\n", 2)[0]
	text := fmt.Sprintf("%.*s", maxCauseCharacters, innermostOwnLine()+"panic: "+message)
	header.Set(causeHeader, url.PathEscape(text))
	// Any proxy drops a header that Connection names, so no other router passes it on either.
	header.Set("Connection", causeHeader)
}

// innermostOwnLine gives "file:line: ", or nothing if no frame is in the function's module.
func innermostOwnLine() string {
	build, ok := debug.ReadBuildInfo()
	if !ok {
		return ""
	}
	callers := make([]uintptr, maxFrames)
	frames := runtime.CallersFrames(callers[:runtime.Callers(0, callers)])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		file := strings.TrimPrefix(frame.File, build.Main.Path+"/")
		if file != frame.File && !strings.Contains(frame.File, "/troupehost/") {
			return fmt.Sprintf("%s:%d: ", file, frame.Line)
		}
	}
	return ""
}
