"""The Chat page. The other pages borrow its transcript and its current thread."""
