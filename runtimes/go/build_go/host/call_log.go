package troupehost

import (
	"bytes"
	"encoding/json"
	"log"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
)

const maxIDLength = 192

var running = runningCalls{requests: map[*response]string{}}

// This runs before the function's own initialisers, which may choose another output.
func init() {
	log.SetOutput(&running)
}

// runningCalls is the standard logger's output. Go cannot tell which call a goroutine works for,
// so a line gets a request id only while a single call runs.
type runningCalls struct {
	mutex    sync.Mutex
	requests map[*response]string
}

func (c *runningCalls) add(call *response, r *http.Request) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.requests[call] = requestID(r)
}

func (c *runningCalls) remove(call *response) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	delete(c.requests, call)
}

func (c *runningCalls) onlyID() string {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if len(c.requests) == 1 {
		for _, id := range c.requests {
			return id
		}
	}
	return ""
}

func (c *runningCalls) Write(text []byte) (int, error) {
	return callLog(c.onlyID()).Write(text)
}

func requestID(r *http.Request) string {
	return r.Header.Get("X-Fission-Request-Id")
}

// A callLog is a request id, which it puts on each line that it writes to standard error.
type callLog string

// isFit accepts the ids that the router passes on. A runtime may also be called without a router.
func (id callLog) isFit() bool {
	isInvisible := func(c rune) bool { return c < '!' || c > '~' }
	return id != "" && len(id) <= maxIDLength && strings.IndexFunc(string(id), isInvisible) < 0
}

func (id callLog) Write(text []byte) (int, error) {
	if len(text) == 0 || !id.isFit() {
		return os.Stderr.Write(text)
	}
	var tagged []byte
	for _, line := range bytes.Split(bytes.TrimSuffix(text, []byte("\n")), []byte("\n")) {
		tagged = append(id.appendTagged(tagged, line), '\n')
	}
	if _, err := os.Stderr.Write(tagged); err != nil {
		return 0, err
	}
	return len(text), nil
}

func (id callLog) appendTagged(out, line []byte) []byte {
	var fields map[string]json.RawMessage
	if !bytes.HasPrefix(line, []byte("{")) || json.Unmarshal(line, &fields) != nil {
		return append(append(out, "requestId="+id+" "...), line...)
	}
	if _, found := fields["requestId"]; found {
		return append(out, line...)
	}
	// For visible ASCII, Go quotes as JSON does.
	out = strconv.AppendQuote(append(out, `{"requestId":`...), string(id))
	if len(fields) > 0 {
		out = append(out, ',')
	}
	return append(out, line[1:]...)
}
