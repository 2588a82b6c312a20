"""What the Python and binary runtimes share. The builders use what needs no other package."""
