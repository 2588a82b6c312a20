"""The Go runtime, which starts the executable that the builder made and gives it its sockets."""
