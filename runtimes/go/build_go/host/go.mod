// For `go vet` only. A build copies this package into the user's module, whose language may be old.
module troupehost

go 1.12
