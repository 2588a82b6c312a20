// Package troupehost serves one of a function's handlers, on the sockets of the Go runtime.
//
// The runtime starts the executable with these arguments, and gives it the descriptors' files:
//
//	ENTRY_POINT REPORT_FD GATE_FD LISTENER_FD LOAD_FD [CONNECTION_FD...]
//
// The executable writes to REPORT what keeps it from serving, or else "ready", and closes it.
// From GATE it reads the answer to the load call. The end of GATE means that the sockets are its own.
package troupehost

import (
	"fmt"
	"io/ioutil"
	"log"
	"net"
	"os"
	"runtime/debug"
	"strconv"
	"syscall"
)

var (
	entryPoint                 string
	report, gate, listenerFile *os.File
	connectionFiles            []*os.File
)

// This runs before the function's own initialisers, which may parse flags, start programs or panic.
func init() {
	if len(os.Args) < 6 {
		log.Fatal("this executable is a function, which only Troupe's go-env can start")
	}
	// If the runtime is killed, nothing may go on serving in its name.
	syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_SET_PDEATHSIG, uintptr(syscall.SIGKILL), 0)
	var files []*os.File
	for _, argument := range os.Args[2:] {
		descriptor, err := strconv.Atoi(argument)
		check(err)
		syscall.CloseOnExec(descriptor)
		files = append(files, os.NewFile(uintptr(descriptor), argument))
	}
	entryPoint, os.Args = os.Args[1], os.Args[:1]
	report, gate, listenerFile, connectionFiles = files[0], files[1], files[2], files[3:]

	if build, ok := debug.ReadBuildInfo(); ok {
		fmt.Fprintln(report, "module", build.Main.Path)
	}
	reportCrashesTo(report)
}

// Serve never returns.
func Serve(symbols Symbols) {
	handler, err := symbols.handler(entryPoint)
	if err != nil {
		fmt.Fprintln(report, "error", err)
		os.Exit(1)
	}
	reportCrashesTo(nil)
	fmt.Fprintln(report, "ready")
	report.Close()

	answer, err := ioutil.ReadAll(gate)
	check(err)
	gate.Close()
	if len(answer) == 0 {
		os.Exit(0) // The runtime was stopped during the load.
	}
	// If the caller has left, serving its connection finds that out.
	connectionFiles[0].Write(answer)
	check(newServer(handler).Serve(takeSockets()))
}

func takeSockets() net.Listener {
	listener, err := net.FileListener(listenerFile)
	check(err)
	listenerFile.Close()
	inherited := &inheritingListener{Listener: listener}
	for _, file := range connectionFiles {
		if connection, err := net.FileConn(file); err == nil {
			inherited.open = append(inherited.open, connection)
		}
		file.Close()
	}
	return inherited
}

// An inheritingListener first yields the connections that the runtime had accepted.
type inheritingListener struct {
	net.Listener
	open []net.Conn
}

func (l *inheritingListener) Accept() (net.Conn, error) {
	if len(l.open) == 0 {
		return l.Listener.Accept()
	}
	next := l.open[0]
	l.open = l.open[1:]
	return next, nil
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
