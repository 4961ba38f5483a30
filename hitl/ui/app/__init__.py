"""What every page shares: the frame, the routes, the visitor and polling."""
