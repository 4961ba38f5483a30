"""Starting threads and sending messages, and the checks on what a person gives them."""
