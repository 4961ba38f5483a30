"""What every page shares: the server, its routes, the frame and the visitor."""
