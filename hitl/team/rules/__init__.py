"""Rules: who must decide an action, what is decided automatically, and by when."""
