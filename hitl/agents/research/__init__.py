"""The research assistant: planner, plan gate, steps, reporter, delivery gate, delivery."""
