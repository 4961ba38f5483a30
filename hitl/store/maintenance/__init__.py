"""Work on whole threads and databases: backing up, moving, pruning and branching."""
