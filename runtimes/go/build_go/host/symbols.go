package troupehost

import (
	"context"
	"fmt"
	"net/http"
	"reflect"
	"sort"
	"strings"
)

// Symbols holds a package's exported functions, and pointers to its exported variables.
type Symbols map[string]interface{}

func (symbols Symbols) handler(name string) (http.Handler, error) {
	symbol, exists := symbols[name]
	if handler := asHandler(symbol); handler != nil {
		return handler, nil
	}
	problem := "package main exports no such function or variable"
	if value := reflect.Indirect(reflect.ValueOf(symbol)); exists && isNil(value) {
		problem = "the variable is nil. Set it where it is declared, or in init"
	} else if exists {
		problem = fmt.Sprintf("its type is %s, but a handler is a func(http.ResponseWriter,"+
			" *http.Request), which may first take a context.Context, or an http.Handler", value.Type())
	}
	var usable []string
	for name, symbol := range symbols {
		if asHandler(symbol) != nil {
			usable = append(usable, name)
		}
	}
	if sort.Strings(usable); len(usable) > 0 {
		problem += ". Give --entrypoint one of: " + strings.Join(usable, ", ")
	}
	return nil, fmt.Errorf("entry point '%s': %s", name, problem)
}

func asHandler(symbol interface{}) http.Handler {
	value := reflect.Indirect(reflect.ValueOf(symbol))
	if !value.IsValid() || isNil(value) {
		return nil
	}
	switch typed := value.Interface().(type) {
	case http.Handler:
		return typed
	case func(http.ResponseWriter, *http.Request):
		return http.HandlerFunc(typed)
	case func(context.Context, http.ResponseWriter, *http.Request):
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { typed(r.Context(), w, r) })
	}
	// As for a variable of type http.ServeMux, whose methods take a pointer.
	handler, _ := symbol.(http.Handler)
	return handler
}

func isNil(value reflect.Value) bool {
	kind := value.Kind()
	return (kind == reflect.Func || kind == reflect.Interface || kind == reflect.Ptr) && value.IsNil()
}
