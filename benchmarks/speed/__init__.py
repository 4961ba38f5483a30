"""The speed benchmarks: what the desk costs, each figure beside another from the same run."""
