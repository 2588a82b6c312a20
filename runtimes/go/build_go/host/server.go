package troupehost

import (
	"bufio"
	"io"
	"log"
	"net"
	"net/http"
	"runtime/debug"
)

// The server has no timeouts: the node keeps idle connections, and bounds each call itself.
func newServer(handler http.Handler) *http.Server {
	serve := func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && (r.URL.Path == "/specialize" || r.URL.Path == "/v2/specialize") {
			sendText(w, http.StatusBadRequest, "Not a generic container")
			return
		}
		call := &response{fullWriter: w.(fullWriter)}
		running.add(call, r)
		defer running.remove(call)
		defer call.answerPanic(r)
		handler.ServeHTTP(call, r)
	}
	return &http.Server{Handler: http.HandlerFunc(serve)}
}

func sendText(w http.ResponseWriter, status int, text string) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.WriteHeader(status)
	io.WriteString(w, text)
}

// A fullWriter has all that frameworks look for in net/http's own ResponseWriter.
type fullWriter interface {
	http.ResponseWriter
	http.Flusher
	http.Hijacker
	http.CloseNotifier
	io.ReaderFrom
}

// A response knows whether it has begun, and so whether a panic can still be answered.
type response struct {
	fullWriter
	begun bool
}

func (w *response) answerPanic(r *http.Request) {
	cause := recover()
	if cause == nil {
		return
	}
	if cause != http.ErrAbortHandler {
		logger := log.New(callLog(requestID(r)), log.Prefix(), log.Flags())
		logger.Printf("panic in %s %s: %v\n%s", r.Method, r.URL.EscapedPath(), cause, debug.Stack())
	}
	if w.begun || cause == http.ErrAbortHandler {
		// Only a broken connection tells the caller that the answer is incomplete.
		panic(http.ErrAbortHandler)
	}
	for name := range w.Header() {
		delete(w.Header(), name)
	}
	tellCause(w.Header(), cause)
	sendText(w, http.StatusInternalServerError, "Internal server error")
}

func (w *response) WriteHeader(status int) {
	w.fullWriter.WriteHeader(status)
	w.begun = w.begun || status >= http.StatusOK || status == http.StatusSwitchingProtocols
}

func (w *response) Write(data []byte) (int, error) {
	w.begun = true
	return w.fullWriter.Write(data)
}

func (w *response) ReadFrom(source io.Reader) (int64, error) {
	w.begun = true
	return w.fullWriter.ReadFrom(source)
}

func (w *response) Flush() {
	w.begun = true
	w.fullWriter.Flush()
}

func (w *response) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	w.begun = true
	return w.fullWriter.Hijack()
}

// Unwrap is for http.ResponseController.
func (w *response) Unwrap() http.ResponseWriter {
	return w.fullWriter
}
