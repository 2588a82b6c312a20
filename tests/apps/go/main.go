package main

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path"
	"time"
)

// prefix is where the proxy in front serves the shop.
func prefix(r *http.Request) string {
	return r.Header.Get("X-Forwarded-Prefix")
}

func writeJSON(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	json.NewEncoder(w).Encode(value)
}

func home(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path != "/" {
		http.NotFound(w, r)
		return
	}
	fmt.Fprint(w, "first edition")
}

func item(w http.ResponseWriter, r *http.Request) {
	link := "//" + r.Host + prefix(r) + r.URL.EscapedPath()
	writeJSON(w, map[string]any{"name": path.Base(r.URL.Path), "tags": r.URL.Query()["tag"], "link": link})
}

func old(w http.ResponseWriter, r *http.Request) {
	http.Redirect(w, r, prefix(r)+"/items/new", http.StatusFound)
}

func login(w http.ResponseWriter, r *http.Request) {
	http.SetCookie(w, &http.Cookie{Name: "user", Value: "ada", Path: prefix(r) + "/", HttpOnly: true})
	http.SetCookie(w, &http.Cookie{Name: "theme", Value: "dark"})
}

func me(w http.ResponseWriter, r *http.Request) {
	writeJSON(w, r.Cookies())
}

func echo(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Write(body)
}

func fail(w http.ResponseWriter, r *http.Request) {
	http.Error(w, "out of stock", http.StatusInternalServerError)
}

func health(w http.ResponseWriter, r *http.Request) {
	writeJSON(w, map[string]string{"shop": "open"})
}

func events(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	for tick := 0; r.Context().Err() == nil; tick++ {
		fmt.Fprintf(w, "data: %d\n\n", tick)
		w.(http.Flusher).Flush()
		time.Sleep(100 * time.Millisecond)
	}
}

func main() {
	http.HandleFunc("/", home)
	http.HandleFunc("/items/", item)
	http.HandleFunc("/old", old)
	http.HandleFunc("/login", login)
	http.HandleFunc("/me", me)
	http.HandleFunc("/echo", echo)
	http.HandleFunc("/fail", fail)
	http.HandleFunc("/healthz", health)
	http.HandleFunc("/events", events)
	log.Fatal(http.ListenAndServe(net.JoinHostPort(os.Getenv("HOST"), os.Getenv("PORT")), nil))
}
