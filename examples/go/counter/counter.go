// Counts the visits to each page of a site, which is the key. The query "reset=1h" sets an alarm
// that forgets the site's counts.
package main

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"time"
)

type turn struct {
	Type, Key, Version string
	Fields             map[string]string // Each value is JSON text.
	Complete           bool
}

func Handler(w http.ResponseWriter, r *http.Request) {
	var t turn
	header, _ := base64.StdEncoding.DecodeString(r.Header.Get("X-Troupe-Turn"))
	if json.Unmarshal(header, &t) != nil {
		http.Error(w, "this function needs --key-from", http.StatusInternalServerError)
		return
	}
	if t.Type == "alarm" {
		stage(w, map[string]any{"clear": true})
		return
	}
	page := "page:" + r.FormValue("page")
	if err := t.load(page); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	visits, _ := strconv.Atoi(t.Fields[page]) // A new page has none.
	changes := map[string]any{"set": map[string]string{page: strconv.Itoa(visits + 1)}}
	if wait, err := time.ParseDuration(r.FormValue("reset")); err == nil {
		changes["alarm"] = time.Now().Add(wait).UnixMilli()
	}
	stage(w, changes)
	fmt.Fprintln(w, visits+1)
}

// stage has the node commit the changes before it passes the answer on.
func stage(w http.ResponseWriter, changes map[string]any) {
	text, _ := json.Marshal(changes)
	w.Header().Set("X-Troupe-Changes", base64.StdEncoding.EncodeToString(text))
}

// load asks the node for a field, if the state was too large to come with the turn.
func (t *turn) load(name string) error {
	if t.Complete {
		return nil
	}
	token, err := os.ReadFile(os.Getenv("TROUPE_TOKEN_PATH"))
	if err != nil {
		return err
	}
	query := url.Values{"key": {t.Key}, "version": {t.Version}, "name": {name}}
	address := os.Getenv("TROUPE_URL") + "/v1/turn/fields?" + query.Encode()
	request, err := http.NewRequest("GET", address, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+string(token))
	answer, err := node.Do(request)
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	if answer.StatusCode != http.StatusOK {
		return fmt.Errorf("reading the field %q: %s", name, answer.Status)
	}
	return json.NewDecoder(answer.Body).Decode(t)
}

// Unlike the default client, it ignores proxy variables.
var node = http.Client{Transport: &http.Transport{}}
