"""How work shares a process: lanes, batches, priority and single flights."""
