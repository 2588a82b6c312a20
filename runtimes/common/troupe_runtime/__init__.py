"""What the Python and binary runtimes share. Builders use the parts that need no gevent."""
