"""The queue's workers, and the steps of one run."""
