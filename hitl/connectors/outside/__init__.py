"""Programs that the desk does not run, and that come to it with one action at a time."""
