"""Plans and writes by rules, so that the research assistant works without a key."""
