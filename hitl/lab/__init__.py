"""For testers: branches, timelines, comparisons and scenarios."""
