"""What flows between stages: stacks, tables, acquisition facts and history."""
